import { sameJson } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Forge } from '../../review/forges/forge.ts';
import type { GitCredentials } from '../../source/git-credentials.ts';

/** Turns the id and key of a GitHub App in the git Secret into a token, which lasts an hour. */
export class AppLogin {
  readonly #url: string;
  readonly #signal: AbortSignal;
  #known: { credentials: GitCredentials; forge: Forge } | undefined;

  constructor(url: string, signal: AbortSignal) {
    this.#url = url;
    this.#signal = signal;
  }

  async withToken(credentials: GitCredentials): Promise<GitCredentials> {
    if (!credentials.appId || !credentials.privateKey) return credentials;
    if (!this.#known || !sameJson(this.#known.credentials, credentials)) {
      if (!/^https?:\/\//.test(this.#url))
        throw new TrimtabError(
          'A GitHub App logs in over HTTPS only.',
          "Give the agent the repository's HTTPS address.",
        );
      const { origin, pathname } = new URL(this.#url);
      const { connectForge } = await import('../../review/forges/index.ts');
      const address = { provider: 'github', url: origin, repository: pathname } as const;
      this.#known = { credentials, forge: connectForge(address, credentials, this.#signal) };
    }
    return { 'ca.crt': credentials['ca.crt'], token: await this.#known.forge.token() };
  }
}
