import { validateHeaderValue } from 'node:http';
import type { Authenticator } from '@kubernetes/client-node/dist/auth.js';
import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf, TrimtabError } from '../model/problem.ts';
import { type Context, readNamedFile, readPem, type UserConfig, unusable } from './kubeconfig.ts';

export interface Identity {
  cert?: string;
  key?: string;
  auth?: string;
  headers: Record<string, string | string[]>;
}

/** How often client-go, too, reads a token file again. */
const refreshAfter = 60_000;

/** Who we are to the API server. Requests that start together share one run of a plug-in. */
export class Credentials {
  readonly #context: Context;
  #identity: Promise<Identity> | undefined;
  #readAt = 0;
  #plugin: { authenticator: Authenticator; user: User } | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  current(): Promise<Identity> {
    if (!this.#identity || performance.now() - this.#readAt > refreshAfter) {
      this.#readAt = performance.now();
      this.#identity = this.#checked();
      this.#identity.catch(() => {
        this.#identity = undefined;
      });
    }
    return this.#identity;
  }

  /** Forgets an identity that the server refused with 401, unless it has been replaced already. */
  discard(refused: Promise<Identity>): void {
    if (this.#identity !== refused) return;
    this.#identity = undefined;
    this.#plugin = undefined;
  }

  async #checked(): Promise<Identity> {
    try {
      const identity = await this.#read();
      for (const [name, value] of Object.entries(identity.headers)) validateHeaderValue(name, String(value));
      return identity;
    } catch (error) {
      throw error instanceof TypeError ? unusable(this.#context, 'token or user') : error;
    }
  }

  async #read(): Promise<Identity> {
    const { user } = this.#context;
    const token = user.tokenFile ? readNamedFile(user.tokenFile).trim() : user.token;
    const identity: Identity = {
      cert: readPem(user['client-certificate-data'], user['client-certificate']),
      key: readPem(user['client-key-data'], user['client-key']),
      auth: user.username ? `${user.username}:${user.password}` : undefined,
      headers: { ...impersonation(user), ...(token && { Authorization: `Bearer ${token}` }) },
    };
    if (token || !(user.exec || user['auth-provider'])) return identity;
    this.#plugin ??= await loadPlugin(this.#context);
    try {
      await this.#plugin.authenticator.applyAuthentication(this.#plugin.user, identity);
    } catch (error) {
      const name = user.exec?.command ?? user['auth-provider']?.name;
      const reason = error instanceof SyntaxError ? 'Its output is not JSON.' : messageOf(error).trim();
      throw new TrimtabError(`The credential plug-in ${name} failed. ${reason}`, user.exec?.installHint);
    }
    return identity;
  }
}

function impersonation(user: UserConfig): Identity['headers'] {
  const extra = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'Impersonate-User': user.as }),
    ...(user['as-uid'] && { 'Impersonate-Uid': user['as-uid'] }),
    ...(user['as-groups']?.length && { 'Impersonate-Group': user['as-groups'] }),
    ...Object.fromEntries(extra.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}

/**
 * client-node's index exports neither authenticator, and takes half a second to import. So they come from its private
 * files, and package.json pins its exact version.
 */
async function loadPlugin({ name, cluster, user }: Context): Promise<{ authenticator: Authenticator; user: User }> {
  const { exec, 'auth-provider': authProvider } = user;
  if (!exec) {
    if (authProvider?.name !== 'oidc') {
      const message = `The auth provider "${authProvider?.name}" is gone from kubectl, too.`;
      throw new TrimtabError(message, "Use your cloud's exec plug-in.");
    }
    const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
    return { authenticator: new OpenIDConnectAuth(), user: { name, authProvider } };
  }

  const [{ ExecAuth }, { spawn }] = await Promise.all([
    import('@kubernetes/client-node/dist/exec_auth.js'),
    import('node:child_process'),
  ]);
  // client-node neither tells the plug-in which API version to answer in, nor lets it show a login prompt.
  const authority = readPem(cluster['certificate-authority-data'], cluster['certificate-authority']);
  const clusterInfo = {
    ...cluster,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    config: cluster.extensions?.find((entry) => entry.name === 'client.authentication.k8s.io/exec')?.extension,
  };
  const interactive = process.stdin.isTTY === true;
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo : undefined };
  const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  const execFn = (command: string, args: string[] | null, options: object): unknown => {
    const child = spawn(command, args ?? [], {
      ...options,
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'pipe'],
    });
    if (interactive) child.stderr?.pipe(process.stderr);
    return child;
  };
  const authenticator = new ExecAuth();
  // `execFn` is private, and the only way to give the plug-in a terminal.
  Reflect.set(authenticator, 'execFn', execFn);
  const env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: info }];
  return { authenticator, user: { name, exec: { ...exec, env } } };
}
