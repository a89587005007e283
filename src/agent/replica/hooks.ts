import { createHmac, hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';

/** What a delivery is about. It is only ever a prompt to look: nothing in its body is believed, or even parsed. */
export type HookTopic = 'push' | 'review';

/** GitHub's own limit for a payload. */
export const hookSizeLimit = 25 * 1024 * 1024;

export function topicOf(headers: IncomingHttpHeaders): HookTopic | undefined {
  const event = String(headers['x-gitea-event'] ?? headers['x-github-event'] ?? headers['x-gitlab-event'] ?? 'push');
  if (/^(push|create|Push Hook|Tag Push Hook)$/.test(event)) return 'push';
  return /^(pull_request|issue_comment|Merge Request Hook|Note Hook)/.test(event) ? 'review' : undefined;
}

/** GitHub and Gitea sign the body; GitLab sends the secret itself. The body is hashed as it comes, and not kept. */
export async function isAuthentic(request: IncomingMessage, secret: string): Promise<boolean> {
  const { 'x-gitlab-token': token, 'x-hub-signature-256': gitHub, 'x-gitea-signature': gitea } = request.headers;
  if (token) return isSame(String(token), secret);
  const signature = String(gitHub ?? gitea ?? '').replace(/^sha256=/, '');
  if (!signature) return false;
  const hmac = createHmac('sha256', secret);
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size > hookSizeLimit) return false;
    hmac.update(chunk);
  }
  return isSame(signature, hmac.digest('hex'));
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', expected, 'buffer'));
}
