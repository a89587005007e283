import type { LiveReader } from '../../kube/client.ts';
import { TrimtabError } from '../../model/problem.ts';
import { type StateObject, secretKind } from '../../state/stored.ts';
import { repositoryName } from './addresses.ts';
import type { Forge, ForgeAddress, ForgeCredentials } from './forge.ts';
import { gitea } from './gitea.ts';
import { gitHub } from './github.ts';
import { gitLab } from './gitlab.ts';

const providers = { github: gitHub, gitlab: gitLab, gitea };

export function connectForge(address: ForgeAddress, credentials: ForgeCredentials, signal?: AbortSignal): Forge {
  const { provider, url } = address;
  const repository = repositoryName(address);
  const name = provider === 'gitlab' ? /^[\w.-]+(\/[\w.-]+)*$/ : /^[\w.-]+\/[\w.-]+$/;
  if (!name.test(repository))
    throw new TrimtabError("The repository's name is not valid.", 'Write it like owner/name.');
  if (url !== undefined && !(/^https?:\/\/[^@?#]+$/.test(url) && URL.canParse(url))) {
    throw new TrimtabError("The forge's url is not valid.", 'Write it like https://git.example.com, with no user.');
  }
  // A value that was read from a file ends in a line break.
  const [token = '', appId] = [credentials.token?.trim(), credentials.appId?.trim()];
  if (!(provider === 'github' && appId && credentials.privateKey) && !/^[!-~]+$/.test(token)) {
    const app = provider === 'github' ? ', or the id and the private key of an App' : '';
    throw new TrimtabError(`There is no valid token for ${provider}.`, `Give one${app}: see docs/reviews.md.`);
  }
  return providers[provider](
    { provider, repository, url: url?.replace(/\/+$/, '') },
    { token: async () => token, ca: credentials['ca.crt'], signal },
    { ...credentials, appId },
  );
}

export async function readForgeCredentials(
  live: LiveReader,
  namespace: string,
  name: string,
): Promise<ForgeCredentials> {
  const secret = await live.get<StateObject>({ ...secretKind, namespace, name });
  if (!secret) {
    throw new TrimtabError(
      `The Secret ${namespace}/${name}, for the forge, does not exist.`,
      'Create it, with the key "token".',
    );
  }
  const entries = Object.entries(secret.data ?? {});
  return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}
