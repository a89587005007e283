import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { TrimtabError } from '../model/problem.ts';

/** The keys of the agent's git Secret. Those that Flux also has are named as there. */
export type GitCredentials = Partial<
  Record<'username' | 'password' | 'token' | 'ca.crt' | 'identity' | 'known_hosts' | 'appId' | 'privateKey', string>
>;

function isSshUrl(url: string): boolean {
  return /^(git\+)?ssh:\/\//.test(url) || /^[^/:]{2,}:(?!\/\/)/.test(url);
}

/** The URL ends up in the pod's arguments, in logs and in the status. */
export function checkRemoteUrl(url: string): void {
  if (/^https?:\/\/[^/]*@|^\w+:\/\/[^/]*:[^/]*@/i.test(url)) {
    throw new TrimtabError('The repository URL holds credentials.', 'Put them in the git Secret: see docs/agent.md.');
  }
  // A password with a slash in it makes such a URL, so the message does not quote it.
  if (!url.trim() || (/^https?:\/\//i.test(url) && !URL.canParse(url))) {
    const remedy = 'Write it like https://git.example.com/platform.git, with no credentials.';
    throw new TrimtabError('The repository URL is not valid.', remedy);
  }
}

/** The environment that gives git these credentials. They are in no argument and no configuration file. */
export async function credentialEnvironment(
  url: string,
  credentials: GitCredentials,
  folder: string,
): Promise<Record<string, string>> {
  const store = async (name: keyof GitCredentials): Promise<string> => {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // ssh refuses a key with Windows line ends, or without a last one.
    const text = `${credentials[name]?.replaceAll('\r', '').trim()}\n`;
    await writeFileAtomic(join(folder, name), text, { mode: 0o600, fsync: false });
    return join(folder, name);
  };

  if (isSshUrl(url)) {
    if (!credentials.identity) return {};
    if (!credentials.known_hosts) {
      const remedy = 'Add the output of "ssh-keyscan HOST", once you have checked it.';
      throw new TrimtabError('The git Secret has an SSH identity but no known_hosts.', remedy);
    }
    return {
      TRIMTAB_IDENTITY: await store('identity'),
      TRIMTAB_KNOWN_HOSTS: await store('known_hosts'),
      GIT_SSH_COMMAND: [
        'ssh -F none -i "$TRIMTAB_IDENTITY" -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=yes',
        '-o UserKnownHostsFile=\\""$TRIMTAB_KNOWN_HOSTS"\\" -o GlobalKnownHostsFile=none -o UpdateHostKeys=no',
      ].join(' '),
    };
  }

  const password = (credentials.token ?? credentials.password)?.trim();
  const helper = '!f() { printf "username=%s\\npassword=%s\\n" "$TRIMTAB_USERNAME" "$TRIMTAB_PASSWORD"; }; f';
  return {
    ...(credentials['ca.crt'] && { GIT_SSL_CAINFO: await store('ca.crt') }),
    ...(password &&
      /^https?:/.test(url) && {
        TRIMTAB_USERNAME: credentials.username?.trim() || 'x-access-token',
        TRIMTAB_PASSWORD: password,
        // The empty helper keeps the machine's own from storing the token. Ours answers this server alone, so a
        // redirect does not get it.
        GIT_CONFIG_COUNT: '2',
        GIT_CONFIG_KEY_0: 'credential.helper',
        GIT_CONFIG_VALUE_0: '',
        GIT_CONFIG_KEY_1: `credential.${new URL(url).origin}.helper`,
        GIT_CONFIG_VALUE_1: helper,
      }),
  };
}
