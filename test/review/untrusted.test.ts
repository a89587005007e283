import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import type { Request } from '../../src/kube/transport.ts';
import type { Change } from '../../src/planner/module.ts';
import type { ModuleEntry } from '../../src/planner/module-entry.ts';
import { programPath } from '../../src/programs/index.ts';
import { mergeCommits } from '../../src/review/merge.ts';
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
import { createFolder } from '../support/repository.ts';

import { cluster, encrypted, listener, password, scene, sealed } from './proposals.ts';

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
    for (const name of ['staying', 'leaving']) await cluster.client.create(namespace(name));
    const { declare, propose, afterMerge } = await scene(
      { 'other.yaml': inNamespace('leaving', configMap('other')) },
      { mode: 'MultiNamespace', targetNamespaces: ['staying', 'leaving'], defaultNamespace: 'staying' },
    );
    const { headline, shown } = await propose(declare({ targetNamespaces: ['staying'] }), ['other.yaml']);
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

  test('where commits must be signed, an unsigned base widens nothing', async () => {
    const signers = [`ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${'A'.repeat(43)}`];
    const { repository, declare, propose } = await scene({}, { sync: { signers } });
    repository.commit(declare({ mode: 'AllNamespaces' }));
    const { markdown } = await propose({ 'theirs.yaml': inNamespace('kube-public', configMap('new')) });
    expect(markdown).toContain('is outside the scope');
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

    const installationRef = process.env.HOME;
    vi.stubEnv('HOME', createFolder({ '.gitconfig': `[merge "own"]\ndriver = touch ${trace}\n` }).path);
    onTestFinished(() => void vi.stubEnv('HOME', installationRef));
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
      /Other pending changes.*app`: drift.*not shown/s,
    );
  });

  test("nor does a Defaults' expression get to see it", async () => {
    const { create, propose } = await scene();
    await create(configMap('theirs', { more: password }));
    const computed = { metadata: { annotations: { copy: 'has(object.data.more) ? object.data.more : "nothing"' } } };
    const spec = { kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }], rules: [{ computed }] };
    const defaults = manifest('trimtab.dev/v1', 'Defaults', 'copies', { spec });
    expect((await propose({ 'new.yaml': [configMap('theirs'), defaults] })).markdown).toMatch(
      /theirs:\n.*copy: nothing/,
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
