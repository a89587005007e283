/** An HTTP error in Compute Engine's form. */
export class Refusal extends Error {
  readonly status: number;
  readonly reason: string;

  constructor(status: number, reason: string, message: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }

  get body(): object {
    const { status, reason, message } = this;
    const domain = reason === 'rateLimitExceeded' ? 'usageLimits' : 'global';
    return { error: { code: status, message, errors: [{ domain, reason, message }] } };
  }
}

export function notFound(path: string): never {
  throw new Refusal(404, 'notFound', `The resource '${path}' was not found`);
}

export function invalidField(field: string, why: string): never {
  throw new Refusal(400, 'invalid', `Invalid value for field '${field}'. ${why}`);
}
