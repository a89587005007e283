import { expect, test } from 'vitest';
import { formatProblem } from '../../src/model/problem.ts';
import { modules } from '../../src/modules/index.ts';
import { checkRepository } from '../../src/planner/validate.ts';
import { loadRepository } from '../../src/source/load.ts';
import { descriptor, doguSet, needs, ownInstallation, registryFiles, volume } from '../support/dogus.ts';
import { configMap } from '../support/manifests.ts';
import { createRepository } from '../support/repository.ts';

const port = { ExposedPorts: [{ Type: 'tcp', Container: 22, Host: 2222 }] };
const files = registryFiles([
  ...['1.0-1', '2.0-1', '2.5-1', '3.0-1'].map((version) => descriptor('db', version)),
  descriptor('app', '1.0-1', { Dependencies: needs('db >=2', 'nginx') }),
  descriptor('legacy', '1.0-1', { Dependencies: needs('db <3') }),
  descriptor('future', '1.0-1'),
  descriptor('future', '2.0-1', { Dependencies: needs('db >=9') }),
  descriptor('hen', '1.0-1', { Dependencies: needs('egg') }),
  descriptor('egg', '1.0-1', { Dependencies: needs('hen') }),
  descriptor('left', '1.0-1', { OptionalDependencies: needs('right', 'db >=2'), ...port }),
  descriptor('right', '1.0-1', { OptionalDependencies: needs('left') }),
  descriptor('git', '1.0-1', port),
  descriptor('sso', '1.0-1', { Dependencies: needs('cas'), ServiceAccounts: [{ Type: 'cas' }] }),
  descriptor('client', '1.0-1', {
    ServiceAccounts: [{ Type: 'db' }],
    Dependencies: [{ type: 'client', name: 'k8s-dogu-operator', version: '>=9' }],
  }),
  descriptor('rooted', '1.0-1', { Volumes: [volume('data', '/data', { Owner: '0' })] }),
  descriptor('site', '1.0-1', {
    Volumes: [volume('data', '/data'), volume('localConfig', '/var/ces/config')],
    Configuration: [
      { Name: 'logging/root', Validation: { Type: 'ONE_OF', Values: ['INFO', 'WARN'] } },
      { Name: 'heap', Validation: { Type: 'FLOAT_PERCENTAGE_HUNDRED' } },
      { Name: 'password', Encrypted: true },
      { Name: 'fqdn', Global: true },
    ],
  }),
]);

async function problemsOf(dogus: object, more: object = {}, manifests: object[] = []) {
  const folder = createRepository({
    ...files,
    'cluster/ces.yaml': [ownInstallation('ces'), doguSet('ces', dogus, more), ...manifests],
  });
  const loaded = await loadRepository({ modules, path: `${folder.path}/cluster` });
  return (loaded.repository ? await checkRepository(loaded.repository, modules) : loaded).problems.map(formatProblem);
}

const v1 = { version: '1.0-1' };
const site = (entry: object) => ({ site: { ...v1, ...entry } });
const mount = { sourceType: 'Secret', name: 'files', volume: 'data' };
const secretRef = { secretRef: { name: 'a', key: 'b' } };

test.each<[string, object, object?]>([
  ['an optional dependency that is absent', { left: v1 }],
  ['optional dependencies on each other', { left: v1, right: v1 }],
  ['a time zone by its newer name', {}, { timezone: 'Asia/Kolkata' }],
  ['a skipped dependency', { app: v1 }, { skipDependencies: ['db'] }],
  ['cas under auth registration', { sso: v1 }, { authRegistration: true }],
  [
    'resources, listed or not',
    site({ config: { 'container_config/cpu_core_limit': '0.5', heap: '25.0' }, additionalMounts: [mount] }),
  ],
  ['an unknown key, when told to', site({ config: { other: 'x' }, allowUnknownConfig: true })],
])('accepts %s', async (_, dogus, more) => {
  expect(await problemsOf(dogus, more)).toEqual([]);
});

test.each<[string, object, object?]>([
  [
    'app 1.0-1 needs db >=2, which is not in the set. Add it, or list it in skipDependencies. db 3.0-1 would fit.',
    { app: v1 },
  ],
  ['app 1.0-1 needs db >=2, but would get 1.0-1. db 2.0-1 would fit.', { app: v1, db: v1 }],
  [
    'legacy 1.0-1 needs db <3, but would get 3.0-1. db 2.5-1 would fit.',
    { app: v1, legacy: v1, db: { version: '3.0-1' } },
  ],
  ['future 2.0-1 needs db >=9, but would get 1.0-1. future 1.0-1 would fit.', { future: { version: '2.0-1' }, db: v1 }],
  ['left 1.0-1 needs db >=2, but would get 1.0-1.', { left: v1, db: v1 }],
  ['These dogus need each other: hen -> egg -> hen.', { hen: v1, egg: v1 }],
  ['git and left both expose tcp port 2222.', { git: v1, left: v1 }],
  ['client 1.0-1 needs an account from db 1.0-1, which issues none.', { client: v1, db: v1 }],
  ['client 1.0-1 needs k8s-dogu-operator >=9, and the builtin driver has 3.22.0.', { client: v1, db: v1 }],
  ['It belongs in dogus/official/bd/1.0-1.json', { bd: v1 }],
  ['The registry has no official/db 2.5-2. Did you mean "2.5-1"?', { db: { version: '2.5-2' } }],
  ['">=2" is not a dogu version.', { db: { version: '>=2' } }],
  ['official/db is listed as "database".', { database: { ...v1, name: 'official/db' } }],
  ['db is both in dogus and in purge.', { db: v1 }, { purge: ['db'] }],
  ['The namespace "other" is outside the scope.', {}, { namespace: 'other' }],
  ['"europe/berlin" is not a time zone. Did you mean "Europe/Berlin"?', {}, { timezone: 'europe/berlin' }],
  ['"Mars/Olympus" is not a time zone.', {}, { timezone: 'Mars/Olympus' }],
  ["must be a dogu's simple name such as postgresql", { 'official/db': v1 }],
  ['must be a whole number with a unit, such as 5Gi', site({ resources: { minDataVolumeSize: '1.5Gi' } })],
  [
    'The registry needs exactly one of path and url.',
    {},
    { registry: { path: 'dogus', url: 'https://dogus.invalid' } },
  ],
  [
    'The password would travel unencrypted.',
    {},
    { registry: { url: 'http://dogus.invalid', secretRef: { name: 'a' } } },
  ],
  ["The registry's url is not a plain address.", {}, { registry: { url: 'https://me:secret@dogus.invalid' } }],
  ['The volume data of rooted 1.0-1 belongs to 0:1000.', { rooted: v1 }],
  ['db has no data volume.', { db: { ...v1, exportMode: true } }],
  ['has no setting "loging/root". Did you mean "logging/root"?', site({ config: { 'loging/root': 'INFO' } })],
  [
    'does not accept "info" for logging/root. It must be one of INFO, WARN.',
    site({ config: { 'logging/root': 'info' } }),
  ],
  ['It must be a percentage', site({ config: { heap: '101' } })],
  ['It must be a size, like 512m.', site({ config: { 'container_config/memory_limit': '1Gi' } })],
  ['password of site is sensitive.', site({ config: { password: 'x' } })],
  ['site reads fqdn from the global configuration.', site({ config: { fqdn: 'x' } })],
  [
    'heap is in both config and sensitiveConfig.',
    site({ config: { heap: '1' }, sensitiveConfig: { heap: secretRef } }),
  ],
  [
    'logging cannot have a value, because logging/root is below it.',
    site({ config: { logging: 'x', 'logging/root': 'INFO' } }),
  ],
  ['sa-db/password belongs to a service account.', site({ sensitiveConfig: { 'sa-db/password': secretRef } })],
  [
    'unknown capability "CAP_NET_RAW". Did you mean "NET_RAW"?',
    site({ security: { capabilities: { add: ['CAP_NET_RAW'] } } }),
  ],
  [
    'site has no writable volume "pages". It has data, localConfig.',
    site({ additionalMounts: [{ ...mount, volume: 'pages' }] }),
  ],
  ['The subfolder is not inside the volume.', site({ additionalMounts: [{ ...mount, subfolder: 'a/../..' }] })],
  ['This mount is listed twice.', site({ additionalMounts: [mount, mount] })],
  ['db 1.0-1 has no localConfig volume', { db: { ...v1, additionalMounts: [mount] } }],
])('says: %s', async (message, dogus, more) => {
  const problem = (await problemsOf(dogus, more)).find((text) => text.includes(message));
  expect(problem).toMatch(/^cluster\/ces.yaml:\d+:\d+: /);
});

test('refuses a manifest that would undo its configuration', async () => {
  expect(await problemsOf({}, { globalConfig: { fqdn: 'a' } }, [configMap('global-config')])).toEqual([
    expect.stringContaining('The DoguSet "ces" writes ConfigMap ces/global-config too.'),
  ]);
});
