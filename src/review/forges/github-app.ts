import { createPrivateKey, type KeyObject } from 'node:crypto';
import { SignJWT } from 'jose';
import { TrimtabError } from '../../model/problem.ts';
import type { Api } from './api.ts';

/** A token lasts an hour, and must outlast whatever it is fetched for. */
const renewBefore = 5 * 60_000;

/** Acts as a GitHub App's installation on one repository. */
export class GitHubApp {
  readonly #api: Api;
  readonly #repository: string;
  readonly #id: string;
  readonly #key: KeyObject;
  #issued: Promise<{ token: string; expires_at: string }> | undefined;

  constructor(api: Api, repository: string, id: string, privateKey: string) {
    this.#api = api;
    this.#repository = repository;
    this.#id = id;
    try {
      this.#key = createPrivateKey(privateKey);
    } catch {
      throw new TrimtabError("The App's private key is not valid.", 'Give the whole .pem file that GitHub made.');
    }
  }

  async token(): Promise<string> {
    const known = this.#issued;
    const issued = await known?.catch(() => undefined);
    if (issued && Date.parse(issued.expires_at) - Date.now() > renewBefore) return issued.token;
    if (this.#issued === known || !this.#issued) this.#issued = this.#issue();
    return (await this.#issued).token;
  }

  async login(): Promise<string> {
    return `${(await this.#api.get<{ slug: string }>('/app', await this.#jwt())).slug}[bot]`;
  }

  async #issue(): Promise<{ token: string; expires_at: string }> {
    const jwt = await this.#jwt();
    const { id } = await this.#api.get<{ id: number }>(`/repos/${this.#repository}/installation`, jwt);
    const repositories = this.#repository.split('/').slice(1);
    return this.#api.write('POST', `/app/installations/${id}/access_tokens`, { repositories }, jwt);
  }

  /** GitHub allows ten minutes. The margins are for clocks that differ. */
  #jwt(): Promise<string> {
    const now = Math.floor(Date.now() / 1000);
    const claims = { iss: this.#id, iat: now - 60, exp: now + 8 * 60 };
    return new SignJWT(claims).setProtectedHeader({ alg: 'RS256' }).sign(this.#key);
  }
}
