// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux's variables
import { describe, expect, test } from 'vitest';
import { compileRule } from '../../src/health/cel-rule.ts';
import { healthy } from '../../src/health/states.ts';
import { chartYaml } from '../charts/shop.ts';
import { encrypt, key, valuesOnly } from '../source/encrypting.ts';
import { configMap, deployment, inNamespace, manifest, namespace, secret } from '../support/manifests.ts';
import {
  artifactGenerator,
  byIdentity,
  fluxBuild,
  fluxSource,
  helmRelease,
  interpret,
  kustomization,
  ownSource,
  repoURL,
} from './fixtures.ts';

const listing = (...resources: string[]) => ({ resources });
const chart = { 'chart/Chart.yaml': chartYaml() };
const fromRepository = (name: string, more = {}) => ({
  chart: { spec: { chart: name, version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' }, ...more } },
});
const charts = fluxSource('HelmRepository', 'charts', { url: 'https://charts.example.test' });

describe('a Kustomization', () => {
  test('gives what flux builds', async () => {
    const unit = kustomization('shop', {
      targetNamespace: 'shop',
      namePrefix: 'eu-',
      commonMetadata: { labels: { team: 'a' }, annotations: { owner: 'b' } },
      images: [{ name: 'example.test/app', newTag: '2' }],
      patches: [{ target: { kind: 'Deployment' }, patch: '- {op: add, path: /spec/replicas, value: "${REPLICAS}"}' }],
      components: ['../../parts/extra', '../../parts/absent'],
      ignoreMissingComponents: true,
      postBuild: { substitute: { REPLICAS: '3' } },
    });
    const { objects, problems, folder } = await interpret({
      'cluster/shop.yaml': unit,
      'apps/shop/web.yaml': deployment('web'),
      'apps/shop/unread.json': JSON.stringify(configMap('json')),
      'apps/shop/more/kustomization.yaml': listing('a.yaml'),
      'apps/shop/more/a.yaml': configMap('a', { level: '${LEVEL:=info}' }),
      'apps/shop/more/unlisted.yaml': configMap('unlisted'),
      'parts/extra/kustomization.yaml': {
        kind: 'Component',
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        ...listing('b.yaml'),
      },
      'parts/extra/b.yaml': configMap('b'),
    });
    expect(problems).toEqual([]);
    expect(objects).toHaveLength(3);
    expect(byIdentity(objects)).toEqual(byIdentity(await fluxBuild(unit, `${folder.path}/apps/shop`)));
  });

  test('may be declared by another, which patches it', async () => {
    const patch = '- {op: add, path: /spec/targetNamespace, value: shop}';
    const { apps, names, objects } = await interpret({
      'cluster/all.yaml': kustomization('all', { patches: [{ target: { kind: 'Kustomization' }, patch }], wait: true }),
      'apps/all/units.yaml': [
        kustomization('db', { prune: false, serviceAccountName: 'kustomize-controller' }),
        kustomization(
          'web',
          {
            dependsOn: [{ name: 'db', namespace: 'flux-system' }],
            serviceAccountName: 'team',
            deletionPolicy: 'Orphan',
          },
          { namespace: 'team' },
        ),
      ],
      'apps/db/a.yaml': configMap('a'),
      'apps/web/b.yaml': configMap('b'),
      'apps/web/skipped.yaml': configMap('skipped'),
      '.sourceignore': 'skipped.yaml',
    });
    expect(names).toEqual(['db/a', 'web.team/b']);
    expect(objects.map(({ metadata }) => metadata.namespace)).toEqual(['shop', 'shop']);
    expect(apps).toMatchObject({
      db: { prune: false, wait: false },
      'web.team': { dependsOn: ['App/db'], serviceAccountName: 'team/team', onRemoval: 'keep' },
    });
    expect([apps.db.serviceAccountName, apps.all.wait]).toEqual([undefined, undefined]);
  });

  test("reads the Installation's own folder, and leaves Flux's components out", async () => {
    const labels = { 'app.kubernetes.io/part-of': 'flux', 'app.kubernetes.io/instance': 'flux-system' };
    const controller = deployment('kustomize-controller', {
      container: { args: ['--default-service-account=default'] },
    });
    const { names, objects, notices, problems, apps } = await interpret({
      'cluster/kustomization.yaml': listing('components.yaml', 'sync.yaml', 'own.yaml'),
      'cluster/components.yaml': [
        manifest('v1', 'Namespace', 'flux-system', { metadata: { labels } }),
        { ...controller, metadata: { ...controller.metadata, labels } },
        manifest('notification.toolkit.fluxcd.io/v1beta3', 'Alert', 'slack'),
      ],
      'cluster/sync.yaml': [
        fluxSource('GitRepository', 'home', {
          url: 'ssh://git@git.example.test:2222/platform',
          ref: { branch: 'main' },
        }),
        kustomization('root', {
          path: './cluster',
          sourceRef: { kind: 'GitRepository', name: 'home' },
          serviceAccountName: 'kustomize-controller',
          postBuild: { substitute: { WHERE: 'prod' } },
        }),
      ],
      'cluster/own.yaml': [configMap('own', { where: '${WHERE}' }), kustomization('shop', { path: './apps/${WHERE}' })],
      'apps/prod/a.yaml': configMap('a'),
    });
    expect(problems).toEqual([]);
    expect(names).toEqual(['root/flux-system', 'root/own', 'shop/a']);
    expect(byIdentity(objects)['ConfigMap//own'].data).toEqual({ where: 'prod' });
    expect(apps.shop.serviceAccountName).toBe('flux-system/default');
    expect(notices).toEqual([expect.stringMatching(/Flux's own components are left out.*1 Alert, 1 Deployment/)]);
  });

  test.each([
    [
      { kubeConfig: { secretRef: { name: 'a' } } },
      /:\d+:3: .*spec\.kubeConfig is not supported\. Give the other cluster/,
    ],
    [{ prune: 'yes please' }, /spec\.prune must be a boolean/],
    [{ dependOn: [] }, /Unknown field "dependOn".*"dependsOn"/],
    [{ dependsOn: [{ name: 'good', readyExpr: 'true' }] }, /spec\.dependsOn\[0\]\.readyExpr is not supported/],
    [{ sourceRef: { kind: 'Bucket', name: 'a' } }, /cannot come from a Bucket/],
    [{ sourceRef: { kind: 'GitRepository', name: 'absent' } }, /declares no GitRepository "flux-system\/absent"/],
    [{ path: './apps/good', patches: [{ patch: 'no patch' }] }, /kustomize failed/],
    [{ path: './apps/godo' }, /:8:3: There is no folder apps\/godo/],
  ])('with %j fails alone, at its own line', async (spec, message) => {
    const { problems, fatal, names } = await interpret({
      'cluster/bad.yaml': kustomization('bad', { path: './cluster/inner', ...spec }),
      'cluster/good.yaml': kustomization('good'),
      'apps/good/a.yaml': configMap('a'),
      ...(!('path' in spec) && { 'cluster/inner/a.yaml': [configMap('never-loose'), kustomization('never-built')] }),
    });
    expect(problems).toEqual([expect.stringMatching(message)]);
    expect(problems[0]).toMatch(/^cluster\/bad\.yaml:\d+/);
    expect([fatal, names]).toEqual([[], ['good/a']]);
  });

  test('stays an ordinary manifest without interpret', async () => {
    expect((await interpret({ 'cluster/a.yaml': kustomization('a') }, { interpret: [] })).names).toEqual(['/a']);
  });

  test("decrypts with its own Secret's keys", async () => {
    const files = {
      'cluster/a.yaml': kustomization('a', { decryption: { provider: 'sops', secretRef: { name: 'sops-age' } } }),
      'apps/a/s.yaml': encrypt('s.yaml', secret('s', { password: 'hush' }), valuesOnly),
    };
    const readLive = async ({ namespace, name }: any) =>
      `${namespace}/${name}` === 'flux-system/sops-age'
        ? manifest('v1', 'Secret', name, { data: { 'age.agekey': btoa(key) } })
        : undefined;
    expect((await interpret(files, {}, { readLive })).objects).toMatchObject([{ stringData: { password: 'hush' } }]);
    expect((await interpret(files, {}, { readLive: async () => undefined })).problems).toEqual([
      expect.stringContaining('No key can decrypt'),
    ]);
  });

  test('has its health expressions judge their kind, in the order that Flux tries them', async () => {
    const check = {
      apiVersion: 'example.test/v1',
      kind: 'Widget',
      inProgress: 'has(status.busy)',
      failed: "status.conditions.exists(e, e.status == 'False')",
      current: "status.conditions.all(e, e.status == 'True') && metadata.name == 'w'",
    };
    const { rules, notices } = await interpret({
      'cluster/a.yaml': [
        kustomization('a', { healthCheckExprs: [check] }),
        kustomization('b', { healthCheckExprs: [{ ...check, current: 'true' }] }),
      ],
      'apps/a/a.yaml': configMap('a'),
      'apps/b/b.yaml': configMap('b'),
    });
    const rule = compileRule(
      { metadata: { name: 'w' }, spec: rules['flux.widget.example.test'] } as any,
      () => healthy,
    );
    const stateOf = (status?: object) => rule(manifest('example.test/v1', 'Widget', 'w', { status })).state;
    const conditions = (status: string) => [{ type: 'Ready', status }];
    expect(
      [
        undefined,
        { conditions: conditions('True') },
        { conditions: conditions('False') },
        { busy: 1, conditions: conditions('False') },
      ].map(stateOf),
    ).toEqual(['progressing', 'healthy', 'failed', 'progressing']);
    expect(notices).toEqual([expect.stringContaining('A kind has one health rule')]);
  });
});

describe('a source', () => {
  const appWith = async (kind: string, spec: object, installation = {}) =>
    interpret(
      {
        'cluster/a.yaml': [fluxSource(kind, 'x', spec), kustomization('a', { sourceRef: { kind, name: 'x' } })],
        'apps/a/a.yaml': configMap('a'),
      },
      installation,
    );
  const [url, oci] = ['https://127.0.0.1:1/other.git', 'oci://127.0.0.1:1/other'];

  test.each([
    ['GitRepository', { url: repoURL, ref: { branch: 'main' } }, undefined],
    ['GitRepository', { url: repoURL, ref: { branch: 'next' } }, { git: repoURL, branch: 'next' }],
    [
      'GitRepository',
      { url, secretRef: { name: 's' } },
      { git: url, branch: 'master', secretRef: { name: 's', namespace: 'flux-system' } },
    ],
    [
      'GitRepository',
      { url, ref: { branch: 'a', tag: 'b', name: 'refs/pull/1/head' } },
      { git: url, ref: 'refs/pull/1/head' },
    ],
    [
      'OCIRepository',
      { url: oci, ref: { tag: 'a', semver: '1.x' }, insecure: true },
      { oci, semver: '1.x', plainHttp: true },
    ],
    [
      'OCIRepository',
      { url: oci, verify: { provider: 'cosign', secretRef: { name: 'keys' } } },
      { oci, tag: 'latest', verify: { secretRef: { name: 'keys', namespace: 'flux-system' } } },
    ],
  ])('%s %j', async (kind, spec, source) => {
    const { apps, problems } = await appWith(kind, spec);
    expect([problems, apps.a.source]).toEqual([[], source]);
  });

  test('whose signature cannot be checked is refused, unless the Installation waives that', async () => {
    const spec = { url: oci, verify: { provider: 'cosign', matchOIDCIdentity: [{ issuer: 'a', subject: 'b' }] } };
    expect((await appWith('OCIRepository', spec)).problems).toEqual([
      expect.stringMatching(/Keyless.*unverifiedSources/),
    ]);
    expect(
      (await appWith('OCIRepository', spec, { unverifiedSources: ['oci://127.0.0.1:1/oth'] })).problems,
    ).toHaveLength(1);
    expect((await appWith('OCIRepository', spec, { unverifiedSources: ['oci://127.0.0.1:1'] })).problems).toEqual([]);
  });

  test('that an ArtifactGenerator makes has the copied files, under their own positions', async () => {
    const copy = [
      { from: '@repo/apps/{app}/base/**', to: '@artifact/base/', exclude: ['*.skip.yaml'] },
      { from: '@repo/apps/{app}/prod/kustomization.yaml', to: '@artifact/' },
    ];
    const { manifests, problems } = await interpret({
      'cluster/a.yaml': [
        artifactGenerator('all', { pathPattern: '@repo/apps/{app}', artifacts: [{ name: '{app}-prod', copy }] }),
        kustomization('shop', { path: './', sourceRef: { kind: 'ExternalArtifact', name: 'shop-prod' } }),
        kustomization('plain', { path: './base', sourceRef: { kind: 'ExternalArtifact', name: 'plain-prod' } }),
      ],
      'apps/shop/base/a.yaml': configMap('a'),
      'apps/shop/prod/kustomization.yaml': { namePrefix: 'prod-', ...listing('base/a.yaml') },
      'apps/plain/base/deep/b.yaml': configMap('b'),
      'apps/plain/base/deep/c.skip.yaml': configMap('c'),
      'apps/plain/prod/kustomization.yaml': listing(),
    });
    expect(problems).toEqual([]);
    expect(manifests.map(({ name, position }) => [name, position.file])).toEqual([
      ['prod-a', 'apps/shop/base/a.yaml'],
      ['b', 'apps/plain/base/deep/b.yaml'],
    ]);
  });
});

describe('a HelmRelease', () => {
  test('names the release as Flux does', async () => {
    const long = 'a-release-whose-name-is-longer-than-helm-allows';
    const { charts: made, names } = await interpret({
      ...chart,
      'cluster/a.yaml': [
        helmRelease('plain'),
        helmRelease('moved', {
          targetNamespace: 'shop',
          install: { createNamespace: true },
          dependsOn: [{ name: 'plain' }],
        }),
        helmRelease('named', {
          releaseName: 'other',
          targetNamespace: 'own',
          storageNamespace: 'own',
          install: { createNamespace: true },
        }),
        helmRelease(long, { targetNamespace: 'namespace' }),
        namespace('own'),
      ],
    });
    expect(made).toMatchObject({
      plain: { chart: 'chart', releaseName: 'plain', namespace: 'flux-system', storageNamespace: 'flux-system' },
      moved: {
        releaseName: 'shop-moved',
        namespace: 'shop',
        storageNamespace: 'flux-system',
        dependsOn: ['flux-system/plain'],
      },
      named: { releaseName: 'other', storageNamespace: 'own' },
      [long]: { releaseName: expect.stringMatching(/^namespace-a-release-whose-name-is-longer-[0-9a-f]{12}$/) },
    });
    expect(names).toEqual(['/own', '/shop']);
  });

  test('takes its chart from each kind of source', async () => {
    const {
      charts: made,
      apps,
      problems,
      notices,
    } = await interpret({
      'cluster/a.yaml': [
        charts,
        fluxSource('OCIRepository', 'oci', {
          url: 'oci://r.example.test/a',
          ref: { tag: '1.0.0_b' },
          secretRef: { name: 's' },
        }),
        fluxSource('HelmChart', 'shared', fromRepository('c').chart.spec),
        fluxSource('GitRepository', 'git', { url: 'https://127.0.0.1:1/d', ref: { tag: 'v1' } }),
        fluxSource('OCIRepository', 'operator', {
          url: 'oci://ghcr.io/controlplaneio-fluxcd/charts/flux-operator',
          ref: { semver: '*' },
        }),
        helmRelease('a', {
          chart: null,
          chartRef: { kind: 'OCIRepository', name: 'oci' },
          dependsOn: [{ name: 'flux' }],
        }),
        helmRelease('b', fromRepository('b', { valuesFiles: ['values.yaml', 'values-prod.yaml'] })),
        helmRelease('c', { chart: null, chartRef: { kind: 'HelmChart', name: 'shared' } }),
        helmRelease('d', { chart: { spec: { chart: 'charts/d', sourceRef: { kind: 'GitRepository', name: 'git' } } } }),
        helmRelease('flux', { chart: null, chartRef: { kind: 'OCIRepository', name: 'operator' } }),
      ],
    });
    expect(problems).toEqual([]);
    expect(made).toMatchObject({
      a: { chart: 'oci://r.example.test/a', version: '1.0.0+b', secretRef: { name: 's' } },
      b: {
        chart: 'b',
        repository: 'https://charts.example.test',
        version: '1.x',
        valuesFiles: ['chart://values-prod.yaml'],
      },
      c: { chart: 'c' },
    });
    expect([made.flux, made.a.dependsOn]).toEqual([undefined, undefined]);
    expect(apps['d.release']).toEqual({ source: { git: 'https://127.0.0.1:1/d', tag: 'v1' } });
    expect(notices.join()).toContain('1 HelmRelease');
  });

  test('has its values, post-renderers and actions', async () => {
    const {
      charts: made,
      apps,
      declarations,
    } = await interpret({
      ...chart,
      'cluster/a.yaml': helmRelease('a', {
        targetNamespace: 'shop',
        suspend: true,
        valuesFrom: [{ kind: 'Secret', name: 's', valuesKey: 'k', targetPath: 'a[0]' }],
        postRenderers: [
          {
            kustomize: { patches: [{ target: { kind: 'Job' }, patch: 'a: b' }], images: [{ name: 'a', newTag: 'b' }] },
          },
        ],
        postRenderStrategy: 'nohooks',
        driftDetection: { mode: 'enabled', ignore: [{ paths: ['/spec/replicas'] }] },
        install: { crds: 'Skip', disableHooks: true, remediation: { retries: 3 } },
        uninstall: { disableHooks: true },
      }),
    });
    expect(made.a).toMatchObject({
      valuesFrom: [{ secretRef: { name: 's', key: 'k' }, namespace: 'flux-system', targetPath: 'a[0]', as: 'set' }],
      patches: [{ target: { kind: 'Job', annotationSelector: '!helm.sh/hook' } }],
      images: [{ name: 'a', newTag: 'b' }],
      ignore: [{ fields: ['/spec/replicas'] }],
      crds: 'skip',
      skipHooks: ['install'],
      deleteHooks: 'skip',
      postHooksAfter: 'healthy',
    });
    expect([apps, declarations.find(({ kind }) => kind === 'HelmChart')?.app]).toEqual([
      { 'a.release': { suspend: true } },
      'a.release',
    ]);
  });

  test("of a tenant reads no other namespace's Secrets", async () => {
    const valuesFrom = [{ kind: 'Secret', name: 'sops-age' }];
    const {
      problems,
      fatal,
      charts: made,
    } = await interpret({
      ...chart,
      'cluster/a.yaml': kustomization('team', { serviceAccountName: 'team' }, { namespace: 'team' }),
      'apps/team/a.yaml': helmRelease('a', { targetNamespace: 'team', valuesFrom }),
    });
    expect([problems, fatal, made]).toEqual([[expect.stringMatching(/^apps\/team\/a\.yaml.*flux-system/)], [], {}]);
  });

  test('that names a missing source stops the App that declares it', async () => {
    const { problems, fatal, names } = await interpret({
      'cluster/a.yaml': [kustomization('a'), inNamespace('shop', configMap('loose'))],
      'apps/a/a.yaml': [
        configMap('a'),
        helmRelease('a', { chart: { spec: { chart: 'a', sourceRef: { ...ownSource, kind: 'HelmRepository' } } } }),
      ],
    });
    expect([problems, fatal, names]).toEqual([
      [expect.stringMatching(/^apps\/a\/a\.yaml:\d+.*no HelmRepository/)],
      [],
      ['/loose'],
    ]);
  });
});
