import { messageOf, TrimtabError } from '../../../model/problem.ts';

/**
 * `throttled` and `busy` pass by themselves, and `outage` may. `refused` means that nothing was changed;
 * `missing` is the refusal for a resource that does not exist, and `invalid` that for the request's content.
 */
export type FailureKind = 'throttled' | 'busy' | 'outage' | 'missing' | 'invalid' | 'refused';

export class ComputeError extends TrimtabError {
  readonly kind: FailureKind;

  constructor(kind: FailureKind, message: string, remedy?: string) {
    super(message, remedy);
    this.kind = kind;
  }

  get changedNothing(): boolean {
    return this.kind === 'refused' || this.kind === 'missing' || this.kind === 'invalid';
  }
}

export function credentialsRemedy(permissions: string): string {
  return `Use Workload Identity or "gcloud auth application-default login", for an identity that has ${permissions}.`;
}

/** The SDK reports the HTTP status, and leaves the reason in the body, which it uses as its message. */
export function classify(error: unknown, permissions: string): ComputeError {
  const { status } = error as { status?: unknown };
  const { reason, message = messageOf(error).slice(0, 300) } = parseBody(messageOf(error));
  const detail = `${message.trim().replace(/\.$/, '')}.`;
  if (typeof status !== 'number') {
    return new ComputeError('outage', `Compute Engine did not answer: ${detail}`, 'Check the network, and try again.');
  }
  const text = `Compute Engine answered ${status}${reason ? ` ${reason}` : ''}: ${detail}`;
  if (status === 429 || /rateLimitExceeded$/i.test(reason ?? '')) {
    return new ComputeError('throttled', text, "Try again, or raise the project's API rate quota.");
  }
  if (status >= 500) return new ComputeError('outage', text, 'Try again later.');
  // 412 is a fingerprint that has gone stale since the read before the write.
  if (reason === 'resourceNotReady' || status === 412) return new ComputeError('busy', text, 'Try again later.');
  if (reason === 'notFound') return new ComputeError('missing', text);
  if (status === 400 && reason) return new ComputeError('invalid', text);
  if (status === 403 && reason) return new ComputeError('refused', text, `trimtab needs ${permissions} for this.`);
  // An answer without a reason is not Compute Engine's own: the exchange of credentials for a token failed.
  return new ComputeError('refused', text, status === 401 || !reason ? credentialsRemedy(permissions) : undefined);
}

function parseBody(body: string): { reason?: string; message?: string } {
  try {
    const { error } = JSON.parse(body);
    return { reason: error.errors?.[0]?.reason, message: error.message };
  } catch {
    return {};
  }
}
