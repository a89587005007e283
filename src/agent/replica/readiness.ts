/** Whether a replica should get traffic. An outage of git or of the API server does not take it away. */
export class Readiness {
  /** Set by the replica as it starts and stops. */
  phase: 'starting' | 'running' | 'stopping' = 'starting';
  readonly #services = new Map<string, boolean>();
  #hasBeenReady = false;

  /** A service that starts later counts only once it has been ready, or one commit would unready all replicas. */
  setService(service: string, ready: boolean | undefined): void {
    if (ready === undefined) this.#services.delete(service);
    else if (ready || !this.#hasBeenReady || this.#services.has(service)) this.#services.set(service, ready);
  }

  whyUnready(): string | undefined {
    if (this.phase === 'starting') return "The installation's state has not been read yet.";
    if (this.phase === 'stopping') return 'This replica is shutting down.';
    for (const [service, ready] of this.#services) if (!ready) return `The service ${service} is not ready.`;
    this.#hasBeenReady = true;
    return undefined;
  }
}
