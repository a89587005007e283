import { createHmac, type Hmac, hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';

/** What a delivery is about. It is only ever a prompt to look: nothing in its body is believed, or even parsed. */
export type HookTopic = 'push' | 'review';

/** GitHub's own limit for a payload. */
export const hookSizeLimit = 25 * 1024 * 1024;

export function topicOf(headers: IncomingHttpHeaders): HookTopic | undefined {
  const event = String(headers['x-gitea-event'] ?? headers['x-github-event'] ?? headers['x-gitlab-event'] ?? 'push');
  if (/^(push|create|Push Hook|Tag Push Hook)$/.test(event)) return 'push';
  return /^(pull_request|issue_comment|merge_group|status|(Merge Request|Note|Pipeline) Hook)/.test(event)
    ? 'review'
    : undefined;
}

/** GitLab may send the secret itself. Otherwise the body is signed; it is hashed as it comes, and not kept. */
export async function isAuthentic(request: IncomingMessage, secret: string): Promise<boolean> {
  const token = request.headers['x-gitlab-token'];
  if (token && isSame(String(token), secret)) return true;
  const { hmac, signatures, encoding } = signingOf(request.headers, secret);
  if (signatures.length === 0) return false;
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size > hookSizeLimit) return false;
    hmac.update(chunk);
  }
  const expected = hmac.digest(encoding);
  return signatures.some((signature) => isSame(signature, expected));
}

/** GitLab signs as Standard Webhooks says. Its time is not checked: a replay only prompts one more look. */
function signingOf(
  headers: IncomingHttpHeaders,
  secret: string,
): { hmac: Hmac; signatures: string[]; encoding: 'hex' | 'base64' } {
  const standard = headers['webhook-signature'];
  if (standard && secret.startsWith('whsec_')) {
    const hmac = createHmac('sha256', Buffer.from(secret.slice('whsec_'.length), 'base64'));
    hmac.update(`${headers['webhook-id']}.${headers['webhook-timestamp']}.`);
    return { hmac, signatures: String(standard).match(/(?<=\bv1,)[\w+/=]+/g) ?? [], encoding: 'base64' };
  }
  const signature = String(headers['x-hub-signature-256'] ?? headers['x-gitea-signature'] ?? '');
  return { hmac: createHmac('sha256', secret), signatures: signature.match(/[0-9a-f]{64}$/) ?? [], encoding: 'hex' };
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', expected, 'buffer'));
}
