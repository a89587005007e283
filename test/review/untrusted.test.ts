import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import type { Request } from '../../src/kube/transport.ts';
import { modules } from '../../src/modules/index.ts';
import type { Change, ModuleEntry } from '../../src/planner/module.ts';
import { programPath, programsFolder } from '../../src/programs/index.ts';
import { mergeCommits } from '../../src/review/merge.ts';
import { ReviewPlanner } from '../../src/review/planner.ts';
import { useCluster } from '../support/cluster.ts';
import {
  annotated,
  configMap,
  deployment,
  inNamespace,
  installation,
  manifest,
  namespace,
  policy,
  secret,
} from '../support/manifests.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';
import { applyFolder } from './apply.ts';

const cluster = useCluster({ controllers: false });
const password = 'correct-horse-battery';
const keys = { secret: '', recipient: '' };
let scenes = 0;

beforeAll(async () => {
  keys.secret = (await execa(await programPath('age-keygen'))).stdout;
  keys.recipient = /age1\w+/.exec(keys.secret)![0];
  vi.stubEnv('TRIMTAB_PROGRAMS_DIR', programsFolder());
  vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
});

async function encrypted(value: object, ...flags: string[]) {
  const folder = createFolder({ 'plain.yaml': value });
  const args = ['--encrypt', `--age=${keys.recipient}`, ...flags, 'plain.yaml'];
  return (await execa(await programPath('sops'), args, { cwd: folder.path, env: { SOPS_DISABLE_VERSION_CHECK: '1' } }))
    .stdout;
}
const sealed = (object: object) => encrypted(object, '--encrypted-regex=^(stringData|data)$');

/** An installation that has been applied, in a namespace of its own. */
async function scene(files: Contents = {}, spec: object = {}, entries = modules) {
  const name = `scene-${++scenes}`;
  const declare = (more: object = {}) => ({
    'trimtab.yaml': installation(name, {
      mode: 'OwnNamespace',
      namespace: name,
      decryption: { secretRef: { name: 'age' } },
      ...spec,
      ...more,
    }),
  });
  const create = (object: object) => cluster.client.create(inNamespace(name, object));
  await cluster.client.create(namespace(name));
  await create(secret('age', { key: keys.secret }));
  const repository = createRepository({ ...declare(), 'app.yaml': configMap('app'), ...files });
  await applyFolder(cluster, repository.path);
  const site = { home: { installation: name, namespace: name }, clone: repository.path, path: '.' };
  const planner = new ReviewPlanner(site, cluster.client, entries);

  /** Reviews a pull request with these files; no decrypted value may be in the result, in any usual spelling. */
  async function propose(change: Contents, removed: string[] = []) {
    const base = repository.git('rev-parse', 'main');
    repository.git('checkout', '--quiet', '-B', 'change');
    repository.remove(...removed);
    const head = repository.commit(change);
    repository.git('checkout', '--quiet', 'main');
    const review = await planner.plan({ base, head, merge: head });
    for (const spelling of [password, btoa(password), password.toUpperCase()])
      expect(JSON.stringify(review)).not.toContain(spelling);
    return review;
  }

  /** The digests that the agent would find after the merge of the last proposal. */
  async function afterMerge() {
    repository.git('merge', '--quiet', 'change');
    const { steps } = await applyFolder(cluster, repository.path);
    return Object.fromEntries(steps.map(({ id, digest }) => [id, digest]));
  }
  return { name, repository, declare, create, propose, afterMerge };
}

/** A server on loopback that notes what it is sent. */
async function listener() {
  const heard: string[] = [];
  const server = createServer((request, response) => {
    heard.push(JSON.stringify([request.url, request.headers]));
    response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { heard, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

describe('the rules come from the base branch', () => {
  test('a wider scope is shown and held, and nothing is read by it', async () => {
    const { name, declare, propose } = await scene();
    await cluster.client.create(inNamespace('kube-public', configMap('theirs', { key: password })));
    const requests = vi.spyOn(cluster.client, 'request');
    onTestFinished(() => requests.mockRestore());
    const { verdict, markdown } = await propose({
      ...declare({ mode: 'MultiNamespace', targetNamespaces: [name, 'kube-public'], defaultNamespace: name }),
      'theirs.yaml': inNamespace('kube-public', configMap('theirs')),
    });
    expect(verdict).toBe('error');
    expect(markdown).toContain('is outside the scope');
    expect(markdown).toContain('by `loosened-safeguard`: the scope gains kube-public');
    expect(requests.mock.calls.filter(([request]) => (request as Request).path.includes('kube-public'))).toEqual([]);
  });

  test('a narrower scope releases, as it will after the merge', async () => {
    await cluster.client.create(namespace('leaving'));
    const name = `scene-${scenes + 1}`;
    const { declare, propose, afterMerge } = await scene(
      { 'other.yaml': inNamespace('leaving', configMap('other')) },
      { mode: 'MultiNamespace', targetNamespaces: [name, 'leaving'], defaultNamespace: name },
    );
    const { headline, shown } = await propose(declare({ targetNamespaces: [name] }), ['other.yaml']);
    expect(headline).toBe('1 to update, 1 to release.');
    expect(shown.steps).toEqual(await afterMerge());
  });

  test('removing a policy does not lift it, and a new one is never evaluated', async () => {
    const { propose, afterMerge } = await scene({
      'policy.yaml': policy('frozen', 'deny', 'step.id.endsWith("/app") && step.action == "update"'),
    });
    const removal = await propose({ 'app.yaml': configMap('app', { key: 'new' }) }, ['policy.yaml']);
    expect(removal.verdict).toBe('denied');
    expect(removal.markdown).toContain('delete `Policy frozen`, by `loosened-safeguard`');

    const addition = await propose({ 'new.yaml': [policy('loud', 'warn', 'true'), configMap('new')] });
    expect(addition).toMatchObject({ verdict: 'passed', headline: '2 to create.' });
    expect(addition.markdown).not.toContain('Policy warnings');
    expect(addition.shown.steps).toEqual(await afterMerge());
    expect((await propose({ 'bad.yaml': policy('bad', 'warn', '((') })).markdown).toContain('is not valid CEL');
  });

  test('it cannot pose as another installation, or choose the keys', async () => {
    const { name, declare, create, propose } = await scene({ 'secret.yaml': await sealed(secret('db', { password })) });
    const renamed = await propose({ 'trimtab.yaml': installation('other', { mode: 'OwnNamespace', namespace: name }) });
    expect(renamed.markdown).toContain('makes it another installation');

    const other = (await execa(await programPath('age-keygen'))).stdout;
    await create(secret('other-keys', { key: other }));
    const file = await encrypted(secret('more', { password }), `--age=${/age1\w+/.exec(other)![0]}`);
    const { markdown } = await propose({
      ...declare({ decryption: { secretRef: { name: 'other-keys' } } }),
      'more.yaml': file,
    });
    expect(markdown).toContain('No key can decrypt');
  });

  test('a broken base leaves the accepted revision in force, so that it can be mended', async () => {
    const { repository, propose } = await scene();
    repository.commit({ 'app.yaml': 'kind: [' });
    expect(await propose({ 'app.yaml': configMap('app', { key: 'mended' }) })).toMatchObject({
      verdict: 'passed',
      headline: '1 to update.',
    });
  });
});

describe('planning has no effect', () => {
  test('it sends the cluster nothing but reads and dry runs', async () => {
    const { propose } = await scene({ 'old.yaml': configMap('old'), 'kept.yaml': configMap('kept') });
    const requests = vi.spyOn(cluster.client, 'request');
    onTestFinished(() => requests.mockRestore());
    const { headline } = await propose({ 'app.yaml': [configMap('app', { key: 'new' }), deployment('web')] }, [
      'old.yaml',
    ]);
    expect(headline).toBe('1 to create, 1 to update, 1 to delete.');
    const writes = requests.mock.calls.map(([request]) => request as Request).filter(({ method }) => method);
    expect(new Set(writes.map(({ query }) => query?.dryRun))).toEqual(new Set(['All']));
  });

  test('it runs no plug-in and no merge driver, and fetches no remote base', async () => {
    const { repository, propose } = await scene();
    const { heard, url } = await listener();
    const trace = join(createFolder().path, 'ran');
    const plugIn = annotated(manifest('example.test/v1', 'Run', 'run'), {
      'config.kubernetes.io/function': `exec: {path: touch, args: [${trace}]}`,
    });
    const resources = ['trimtab.yaml', 'app.yaml'];
    expect(
      (await propose({ 'kustomization.yaml': { resources, generators: ['run.yaml'] }, 'run.yaml': plugIn })).verdict,
    ).toBe('error');
    expect((await propose({ 'kustomization.yaml': { resources: [...resources, `${url}/base.yaml`] } })).verdict).toBe(
      'error',
    );

    const home = process.env.HOME;
    vi.stubEnv('HOME', createFolder({ '.gitconfig': `[merge "own"]\ndriver = touch ${trace}\n` }).path);
    onTestFinished(() => void vi.stubEnv('HOME', home));
    await propose({ 'app.yaml': configMap('app', { key: 'theirs' }) });
    const base = repository.commit({
      '.gitattributes': '* merge=own\n',
      'app.yaml': configMap('app', { key: 'ours' }),
    });
    expect(await mergeCommits(repository.path, base, 'change')).toEqual({ conflicts: ['app.yaml'] });
    expect([existsSync(trace), heard]).toEqual([false, []]);
  });
});

describe('no live content of what is not managed', () => {
  test('an adoption is listed, without its diff', async () => {
    const { create, propose, afterMerge } = await scene();
    const labels = { 'kustomize.toolkit.fluxcd.io/name': password };
    await create(configMap('theirs', { key: password, more: password }, { metadata: { labels } }));
    await create(secret('their-secret', { [password]: 'value' }));
    const { markdown, shown } = await propose({
      'theirs.yaml': [configMap('theirs'), secret('their-secret', { key: 'value' })],
    });
    expect(markdown.match(/its content is not shown/g)).toHaveLength(2);
    expect(shown.steps).toEqual(await afterMerge());
  });

  test("the server's words about it are withheld, but not those about a new object", async () => {
    const { create, propose } = await scene();
    const theirs = deployment('theirs');
    theirs.spec.template.metadata.labels.token = password;
    await create(theirs);
    const mismatched = (name: string) => deployment(name, { spec: { selector: { matchLabels: { app: 'other' } } } });
    const { markdown } = await propose({ 'theirs.yaml': [mismatched('theirs'), mismatched('fresh')] });
    expect(markdown).toMatch(/\/theirs`: the server answered 422.*withheld/);
    expect(markdown).toMatch(/\/fresh`:.*does not match template/);
  });

  test('nor of an object that somebody has made anew under a managed name', async () => {
    const { name, create, propose } = await scene();
    await cluster.client.delete({ apiVersion: 'v1', kind: 'ConfigMap', namespace: name, name: 'app' });
    await create(configMap('app', { key: password }));
    expect((await propose({ 'new.yaml': configMap('new') })).markdown).toMatch(
      /Already there.*app`: drift.*not shown/s,
    );
  });

  test('scanners get neither it nor a Secret, and their findings are listed', async () => {
    const seen: Change[] = [];
    const added = [{ id: 'CVE-1', severity: 'HIGH', title: 'A flaw', scanner: 'vulnerability', subject: 'app:1' }];
    const inspect = async (_: unknown, changes: Change[]) => {
      seen.push(...changes);
      return { findings: new Map(changes.map(({ step }) => [step.id, { added, removed: [] }])), problems: [] };
    };
    const spy: ModuleEntry = {
      name: 'scanners',
      kinds: ['Scanners'],
      load: async () => ({ plan: () => ({}), inspect }),
    };
    const { repository, create, propose } = await scene({}, {}, [spy]);
    repository.commit({
      'scanners.yaml': manifest('trimtab.dev/v1', 'Scanners', 'default', { spec: { enabled: ['configAudit'] } }),
    });
    await create(configMap('theirs', { more: password }));
    const { markdown } = await propose({
      'new.yaml': configMap('theirs'),
      'pull.yaml': await sealed(secret('pull', { password })),
    });
    expect(markdown).toContain('- `HIGH` `CVE-1` in `app:1`: A flaw');
    expect(seen.map(({ before, after }) => [before, after?.data])).toEqual([[undefined, { key: 'value' }]]);
  });
});

describe('no decrypted value', () => {
  test('a changed secret is reviewed by its key, and passes the gate', async () => {
    const { propose, afterMerge } = await scene({
      'db.yaml': await sealed(secret('db', { password: 'older', user: 'app' })),
    });
    const { markdown, shown } = await propose({
      'db.yaml': await sealed(secret('db', { password, user: 'app' })),
      'whole.yaml': await encrypted(configMap('whole', { password })),
    });
    expect(markdown).toMatch(/\+ +password: \(secret, new value\)/);
    expect(shown.steps).toEqual(await afterMerge());
  });

  test('when an encrypted object is replaced by a plain one', async () => {
    const { propose } = await scene({ 'settings.yaml': await sealed(configMap('settings', { password })) });
    expect((await propose({ 'settings.yaml': configMap('settings', { password: 'plain' }) })).markdown).toContain(
      '(secret, old value)',
    );
  });

  describe('when Kustomize moves it', () => {
    const resources = ['trimtab.yaml', 'app.yaml', 'db.yaml'];
    const copyTo = (select: object, path: string) => ({
      source: { kind: 'Secret', name: 'db', fieldPath: 'stringData.password' },
      targets: [{ select, fieldPaths: [path], options: { create: true } }],
    });
    const toApp = (path: string) => copyTo({ kind: 'ConfigMap', name: 'app' }, path);
    let its: Awaited<ReturnType<typeof scene>>;
    let db: string;
    beforeAll(async () => {
      db = await sealed(secret('db', { password }));
      its = await scene({ 'db.yaml': db, 'kustomization.yaml': { resources, replacements: [toApp('data.known')] } });
    });

    test.each(['data.copy', 'metadata.labels.copy', 'metadata.annotations.[trimtab.dev/depends-on]', 'metadata.name'])(
      'to %s',
      async (path) => {
        const { markdown } = await its.propose({ 'kustomization.yaml': { resources, replacements: [toApp(path)] } });
        expect(markdown).toMatch(path === 'metadata.name' ? /1 error/ : /An encrypted value is copied/);
        expect(markdown).not.toContain('No key');
      },
    );

    test('into the address of a chart, which would be sent it', async () => {
      const { heard, url } = await listener();
      const chart = manifest('trimtab.dev/v1', 'HelmChart', 'web', {
        spec: { repository: url, chart: 'web', version: '1.0.0' },
      });
      const replacements = [copyTo({ kind: 'HelmChart' }, 'spec.chart')];
      const { verdict } = await its.propose({
        'chart.yaml': chart,
        'kustomization.yaml': { resources: [...resources, 'chart.yaml'], replacements },
      });
      expect([verdict, heard]).toEqual(['error', []]);
    });

    test.each([(text: string) => text, (text: string) => `x-${text}`])(
      'or it is pasted into the name in another encrypted file',
      async (spell) => {
        const file = parse(
          await encrypted(configMap('placeholder'), '--mac-only-encrypted', '--encrypted-regex=^data$'),
        );
        file.metadata.name = spell(parse(db).stringData.password);
        for (const order of [
          ['paste.yaml', ...resources],
          [...resources, 'paste.yaml'],
        ]) {
          expect(
            (await its.propose({ 'paste.yaml': stringify(file), 'kustomization.yaml': { resources: order } })).verdict,
          ).toBe('error');
        }
      },
    );

    test('a Secret may take it, and the base branch may go on copying a new value', async () => {
      const replacements = [toApp('data.known'), copyTo({ kind: 'Secret', name: 'second' }, 'stringData.key')];
      const { headline, shown } = await its.propose({
        'db.yaml': await sealed(secret('db', { password: `${password}-2` })),
        'second.yaml': secret('second', { key: '' }),
        'kustomization.yaml': { resources: [...resources, 'second.yaml'], replacements },
      });
      expect(headline).toBe('1 to create, 2 to update.');
      expect(shown.steps).toEqual(await its.afterMerge());
    });
  });

  describe('when a chart gets it', () => {
    const release = (values: object = {}, name = 'web') =>
      manifest('trimtab.dev/v1', 'HelmChart', name, {
        spec: { chart: 'charts/web', valuesFiles: ['secrets.yaml'], values },
      });
    const template = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
    let its: Awaited<ReturnType<typeof scene>>;
    beforeAll(async () => {
      its = await scene({
        'web.yaml': release({ name: 'plain' }),
        'secrets.yaml': await encrypted({ password }),
        'charts/web/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
        'charts/web/templates/named.yaml': template('{{ tpl .Values.name . }}'),
        'charts/web/templates/secret.yaml':
          'apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\nstringData:\n  password: {{ .Values.password }}\n',
      });
    });

    test.each<[string, Contents]>([
      ['a name', { 'charts/web/templates/new.yaml': template('{{ .Values.password }}') }],
      ['a key', { 'charts/web/templates/new.yaml': `${template('new')}data:\n  {{ .Values.password | upper }}: x\n` }],
      ['an error', { 'charts/web/templates/new.yaml': '{{ fail .Values.password }}' }],
      [
        'a condition',
        { 'charts/web/templates/new.yaml': `{{ if hasPrefix "corr" .Values.password }}\n${template('told')}{{ end }}` },
      ],
      ['a value that is a template', { 'web.yaml': release({ name: '{{ .Values.password }}' }) }],
      ['a second release', { 'second.yaml': release({ name: '{{ .Values.password }}' }, 'second') }],
    ])('for %s, it gets a stand-in', async (_, change) => {
      const { markdown } = await its.propose(change);
      expect(markdown).toContain('rendered with stand-ins');
      expect(markdown).not.toContain('told');
    });

    test("the base branch's templates get the real one", async () => {
      const { markdown, shown } = await its.propose({
        'web.yaml': release({ name: 'renamed' }),
        'secrets.yaml': await encrypted({ password: `${password}-2` }),
      });
      expect(markdown).not.toContain('stand-ins');
      expect(shown.steps).toEqual(await its.afterMerge());
    });
  });
});

describe('no credential goes to a host that it names', () => {
  test("a chart's", async () => {
    const { create, propose } = await scene();
    const [ours, theirs] = [await listener(), await listener()];
    await create(secret('charts', { url: ours.url, username: 'me', password }));
    const spec = { repository: theirs.url, chart: 'web', version: '1.0.0', secretRef: { name: 'charts' } };
    expect((await propose({ 'web.yaml': manifest('trimtab.dev/v1', 'HelmChart', 'web', { spec }) })).verdict).toBe(
      'error',
    );
    expect(theirs.heard).toEqual([]);
  });

  test("a dogu registry's", async () => {
    const { name, create, propose } = await scene();
    const { heard, url } = await listener();
    await create(secret('registry', { username: 'me', password }));
    const spec = {
      namespace: name,
      registry: { url, secretRef: { name: 'registry' } },
      dogus: { redmine: { version: '6.1.3-2' } },
    };
    const { markdown } = await propose({ 'dogus.yaml': manifest('trimtab.dev/v1', 'DoguSet', 'ces', { spec }) });
    expect(markdown).toContain('only to a registry that the cluster has accepted');
    expect(heard.join()).not.toContain('authorization');
  });

  test("a key service's", async () => {
    const { propose } = await scene();
    const { heard, url } = await listener();
    const file = parse(await sealed(secret('db', { password })));
    const key = {
      vault_address: url,
      engine_path: 'sops',
      key_name: 'key',
      created_at: '2026-01-01T00:00:00Z',
      enc: 'x',
    };
    const { markdown } = await propose({
      'db.yaml': stringify({ ...file, sops: { ...file.sops, age: undefined, hc_vault: [key] } }),
    });
    expect(markdown).toContain('names a key service that the base branch does not use');
    expect(heard).toEqual([]);
  });
});
