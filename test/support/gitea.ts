import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import pRetry from 'p-retry';
import { programPath } from '../../src/programs/index.ts';
import { freePort } from '../../src/sandbox/free-port.ts';
import { tetheredFolder, tetheredServer } from '../../src/sandbox/tether.ts';

const password = 'only-for-this-test';

/** Everything that would call another host is off, and hooks may go to loopback alone. */
const configuration = (folder: string, port: number) => `
WORK_PATH = ${folder}
RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = ${process.getuid?.() === 0}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = ${join(folder, 'gitea.db')}
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[repository]
DISABLE_MIGRATIONS = true
[repository.signing]
SIGNING_KEY = none
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[api]
MAX_RESPONSE_ITEMS = 3
[log]
LEVEL = Warn
${['mirror', 'actions', 'packages', 'federation', 'mailer', 'oauth2'].map((part) => `[${part}]\nENABLED = false`).join('\n')}
`;

export type Gitea = Awaited<ReturnType<typeof startGitea>>;
export type GiteaUser = Awaited<ReturnType<Gitea['addUser']>>;

/** A real Gitea on loopback. Its pages hold three items, so that paging is soon needed. Call `stop` when done. */
export async function startGitea() {
  const [program, port] = await Promise.all([programPath('gitea'), freePort()]);
  const folder = tetheredFolder('trimtab-gitea-');
  const config = join(folder.path, 'app.ini');
  writeFileSync(config, configuration(folder.path, port));
  const url = `http://127.0.0.1:${port}`;
  const server = tetheredServer(program, ['web', '--config', config], folder.path);

  const caller =
    (authorization: string) =>
    async (method: string, path: string, body?: object): Promise<any> => {
      const headers = { Authorization: authorization, 'Content-Type': 'application/json' };
      const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
      return response.headers.get('content-type')?.includes('json') && text ? JSON.parse(text) : text;
    };
  const as = (name: string) => caller(`Basic ${btoa(`${name}:${password}`)}`);
  await Promise.race([
    server.crashed,
    pRetry(() => fetch(`${url}/api/healthz`).catch((cause) => Promise.reject(new Error('Not yet.', { cause }))), {
      retries: 1200,
      factor: 1,
      minTimeout: 100,
    }),
  ]);
  const account = ['--admin', '--username=site', `--password=${password}`, '--email=site@example.test'];
  await execa(program, ['admin', 'user', 'create', '--config', config, ...account], {
    env: { PATH: process.env.PATH, HOME: folder.path },
    extendEnv: false,
  });

  return {
    url,
    async addUser(name: string, scopes = ['all']) {
      const user = { username: name, password, email: `${name}@example.test`, must_change_password: false };
      await as('site')('POST', '/admin/users', user);
      const { sha1: token } = await as(name)('POST', `/users/${name}/tokens`, { name: 'test', scopes });
      const remote = (repository: string) => `http://${name}:${token}@127.0.0.1:${port}/${repository}.git`;
      return { name, token: token as string, call: caller(`token ${token}`), remote };
    },
    async stop() {
      await server.stop();
      await folder.stop();
    },
  };
}
