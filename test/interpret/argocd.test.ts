import { describe, expect, test } from 'vitest';
import { pathOfJq } from '../../src/source/interpret/argocd/ignore-differences.ts';
import { chartYaml } from '../charts/shop.ts';
import { configMap, deployment } from '../support/manifests.ts';
import {
  application,
  applicationSet,
  appProject,
  byIdentity,
  cascading,
  destination,
  interpret,
  repoURL,
} from './fixtures.ts';

const from = (path: string, more = {}) => ({ source: { repoURL, path, ...more } });
const pruning = { syncPolicy: { automated: { prune: true } } };

describe('an Application', () => {
  test('reads a folder as Argo CD does', async () => {
    const { names, manifests, problems } = await interpret({
      'cluster/a.yaml': [
        application('flat'),
        application(
          'deep',
          from('apps/deep', { directory: { recurse: true, include: '*.yaml', exclude: '{old/*,c.yaml}' } }),
        ),
      ],
      'apps/flat/a.json': JSON.stringify(configMap('a')),
      'apps/flat/values.yaml': '# +argocd:skip-file-rendering\napiVersion: v1\nkind: Settings\n',
      'apps/flat/below/b.yaml': configMap('unread'),
      'apps/deep/x/y/b.yaml': configMap('b'),
      'apps/deep/c.yaml': configMap('c'),
      'apps/deep/old/z/d.yaml': configMap('d'),
      'apps/deep/e.yml': configMap('e'),
    });
    expect([problems, names]).toEqual([[], ['deep/b', 'flat/a']]);
    expect(manifests.map(({ namespace }) => namespace)).toEqual(['shop', 'shop']);
  });

  test("has Kustomize's options, and the overrides in its folder", async () => {
    const kustomize = {
      namePrefix: 'eu-',
      replicas: [{ name: 'web', count: '3' }],
      commonLabels: { instance: '$ARGOCD_APP_NAME' },
      commonAnnotations: { note: 'x' },
      patches: [{ path: 'patch.yaml' }],
    };
    const { objects, problems } = await interpret({
      'cluster/a.yaml': application('a', from('apps/a', { kustomize })),
      'apps/a/kustomization.yaml': { namePrefix: 'old-', resources: ['web.yaml'] },
      'apps/a/web.yaml': deployment('web'),
      'apps/a/patch.yaml': {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'web' },
        spec: { paused: true },
      },
      'apps/a/.argocd-source-a.yaml': { kustomize: { images: ['example.test/app=mirror.test:5000/app:2'] } },
    });
    expect(problems).toEqual([]);
    expect(byIdentity(objects)['Deployment//eu-web'].spec).toMatchObject({
      replicas: 3,
      paused: true,
      selector: { matchLabels: { instance: 'a' } },
      template: {
        metadata: { annotations: { note: 'x' } },
        spec: { containers: [{ image: 'mirror.test:5000/app:2' }] },
      },
    });
  });

  test('has charts and folders as its sources', async () => {
    const helm = {
      valueFiles: ['values-prod.yaml', '$values/env/prod.yaml'],
      values: 'a: 1',
      parameters: [{ name: 'where', value: '$ARGOCD_APP_NAMESPACE', forceString: true }],
    };
    const { apps, charts, names, problems } = await interpret({
      'cluster/a.yaml': [
        application('a', {
          ...pruning,
          sources: [
            { repoURL: 'r.example.test/charts', chart: 'db', targetRevision: '1.*', helm },
            { repoURL, ref: 'values', targetRevision: 'HEAD' },
            { repoURL, path: 'one', targetRevision: 'main' },
            { repoURL, path: 'two' },
          ],
        }),
        application(
          'b',
          from('chart', { helm: { releaseName: 'other', valueFiles: ['../env/b.yaml'], skipCrds: true } }),
        ),
      ],
      'one/a.yaml': configMap('one'),
      'two/a.yaml': configMap('two'),
      'chart/Chart.yaml': chartYaml(),
    });
    expect([problems, names, Object.keys(apps).sort()]).toEqual([[], ['a.2/two', 'a/one'], ['a', 'a.2', 'b']]);
    expect(charts).toMatchObject({
      'a-1': {
        chart: 'db',
        repository: 'oci://r.example.test/charts',
        releaseName: 'a',
        namespace: 'shop',
        valuesFiles: ['chart://values-prod.yaml', 'env/prod.yaml'],
        values: { a: 1 },
        set: [{ name: 'where', value: 'shop', asString: true }],
      },
      b: { chart: 'chart', releaseName: 'other', valuesFiles: ['env/b.yaml'], crds: 'skip' },
    });
  });

  test('prunes only where Argo CD does, and waits for the wave before', async () => {
    const wave = (number: number) => ({ annotations: { 'argocd.argoproj.io/sync-wave': `${number}` } });
    const { apps } = await interpret({
      'cluster/a.yaml': [
        application('manual', from('empty'), wave(-1)),
        application('kept', { ...from('empty'), ...pruning }),
        application('all', { ...from('empty'), ...pruning }, { ...cascading, ...wave(5) }),
      ],
      'empty/README.md': '',
    });
    const terms = ({ prune, onRemoval, dependsOn }: any) => ({ prune, onRemoval, dependsOn });
    expect([apps.manual, apps.kept, apps.all].map(terms)).toEqual([
      { prune: false },
      { onRemoval: 'keep', dependsOn: ['App/manual'] },
      { dependsOn: ['App/kept'] },
    ]);
  });

  test('may be rendered by a chart, and may declare itself', async () => {
    const template = `{{ range .Values.names }}\n---\n${JSON.stringify(application('NAME'), null, 1).replaceAll('NAME', '{{ . }}').replace('"kind"', '\n kind')}\n{{ end }}`;
    const { names, problems } = await interpret({
      'cluster/a.yaml': [
        application('root', from('cluster')),
        application('all', from('chart', { helm: { valuesObject: { names: ['a', 'b'] } } })),
      ],
      'cluster/unread/a.yaml': configMap('unread'),
      'chart/Chart.yaml': chartYaml(),
      'chart/templates/all.yaml': template,
      'apps/a/a.yaml': configMap('a'),
      'apps/b/b.yaml': configMap('b'),
    });
    expect([problems, names]).toEqual([[], ['a/a', 'b/b']]);
  });

  test.each([
    [from('apps/jsonnet'), /apps\/jsonnet\/a\.jsonnet is Jsonnet/],
    [from('apps/nix'), /flake\.nix and no manifest, so only a plug-in/],
    [from('apps/good', { plugin: {} }), /Plug-ins do not run here/],
    [from('apps/good', { helm: { valueFiles: ['https://127.0.0.1:1/v.yaml'] } }), /not downloaded from a URL/],
    [from('apps/good', { kustomize: { images: ['a:$ARGOCD_APP_REVISION'] } }), /ARGOCD_APP_REVISION is not known/],
    [{ ...from('apps/good'), destination: { name: 'edge' } }, /whether "edge" is this cluster.*destinations/],
    [
      { ...from('apps/good'), syncPolicy: { syncOptions: ['CreateNamespaces=true'] } },
      /Did you mean "CreateNamespace"/,
    ],
    [
      { ...from('apps/good'), ignoreDifferences: [{ kind: 'A', jqPathExpressions: ['.a | keys'] }] },
      /more than a path/,
    ],
    [{ ...from('apps/good'), project: 'team', destination: destination('other') }, /does not permit this destination/],
  ])('with %j fails alone', async (spec, message) => {
    const { problems, fatal, names, apps } = await interpret({
      'cluster/bad.yaml': application('bad', spec),
      'cluster/good.yaml': [
        application('good', { project: 'team' }),
        appProject('team', { sourceRepos: ['https://git.example.test/*'], destinations: [destination('shop')] }),
      ],
      'apps/good/a.yaml': configMap('a'),
      'apps/jsonnet/a.jsonnet': '{}',
      'apps/nix/flake.nix': '{}',
    });
    expect(problems).toEqual([expect.stringMatching(message)]);
    expect(problems[0]).toMatch(/^cluster\/bad\.yaml:\d+/);
    expect([fatal, names, apps.good.namespaces]).toEqual([[], ['good/a'], ['shop']]);
  });

  test('for another cluster is left out once the Installation names its own', async () => {
    const { names, notices } = await interpret(
      {
        'cluster/a.yaml': [application('a', { destination: { name: 'edge' } }), application('b')],
        'apps/a/a.yaml': configMap('a'),
      },
      { destinations: ['edge'] },
    );
    expect([names, notices]).toEqual([['a/a'], [expect.stringContaining('argocd/b is for another cluster')]]);
  });

  test.each([
    ['.spec.replicas', 'spec.replicas'],
    ['.webhooks[]?.clientConfig.caBundle', 'webhooks[*].clientConfig.caBundle'],
    ['.spec.containers[] | select(.name == "a") | .image', 'spec.containers[name="a"].image'],
    ['.metadata.annotations."a.b/c"', 'metadata.annotations["a.b/c"]'],
    ['.data["a.b"]', 'data["a.b"]'],
    ['.a[] | select(.n != "a")', undefined],
  ])('ignores %s', (expression, path) => {
    expect(pathOfJq(expression)).toBe(path);
  });
});

describe('an ApplicationSet', () => {
  const manyRows = (key: string) => JSON.stringify(Array.from({ length: 80 }, (_, index) => ({ [key]: index })));
  const files = {
    'apps/Shop_1/a.yaml': configMap('a'),
    'apps/blog/a.yaml': configMap('a'),
    'apps/old/a.yaml': configMap('a'),
    'envs/eu/prod/config.json': '{"env": {"name": "prod"}, "size": 3}',
  };
  const directories = {
    git: { repoURL, revision: 'HEAD', directories: [{ path: 'apps/*' }, { path: 'apps/old', exclude: true }] },
  };
  const template = (name: string, path: string, namespace: string, labels = {}) => ({
    metadata: { name, labels },
    spec: { project: 'default', ...from(path), destination: destination(namespace), ...pruning },
  });
  const generate = (spec: object) => interpret({ ...files, 'cluster/set.yaml': applicationSet('all', spec) });
  const placed = (apps: Record<string, any>) =>
    Object.entries(apps).flatMap(([name, { path, defaultNamespace }]) =>
      path ? `${name} ${path} ${defaultNamespace}` : [],
    );

  test('combines a list with folders', async () => {
    const list = {
      list: { elements: [{ env: 'dev' }, { env: 'prod' }, { env: 'off' }] },
      selector: { matchExpressions: [{ key: 'env', operator: 'NotIn', values: ['off'] }] },
    };
    const step = (env: string) => ({ matchExpressions: [{ key: 'env', operator: 'In', values: [env] }] });
    const { apps, problems } = await generate({
      generators: [{ matrix: { generators: [list, directories] } }],
      template: template('{{path.basenameNormalized}}-{{ env }}', '{{path}}', '{{env}}', { env: '{{env}}' }),
      strategy: { type: 'RollingSync', rollingSync: { steps: [step('dev'), step('prod')] } },
    });
    expect([problems, placed(apps)]).toEqual([
      [],
      [
        'shop-1-dev apps/Shop_1 dev',
        'blog-dev apps/blog dev',
        'shop-1-prod apps/Shop_1 prod',
        'blog-prod apps/blog prod',
      ],
    ]);
    expect([apps['blog-prod'].dependsOn, apps['blog-prod'].onRemoval]).toEqual([
      ['App/shop-1-dev', 'App/blog-dev'],
      undefined,
    ]);
  });

  test('runs Go templates over files, with a patch', async () => {
    const second = {
      git: {
        ...directories.git,
        pathParamPrefix: 'app',
        values: { both: '{{ .env.name }}-{{ .app.path.basename | normalize }}' },
      },
    };
    const { apps, problems } = await generate({
      goTemplate: true,
      goTemplateOptions: ['missingkey=error'],
      generators: [
        { matrix: { generators: [{ git: { repoURL, files: [{ path: 'envs/**/config.json' }] } }, second] } },
      ],
      template: template('{{ .values.both }}', '{{ .app.path.path }}', '{{ index .path.segments 1 }}{{ .size }}'),
      templatePatch: '{{ if eq .app.path.basename "blog" }}\nspec: {syncPolicy: {automated: null}}\n{{ end }}',
      syncPolicy: { preserveResourcesOnDeletion: true },
    });
    expect([problems, placed(apps)]).toEqual([[], ['prod-shop-1 apps/Shop_1 eu3', 'prod-blog apps/blog eu3']]);
    expect([apps['prod-blog'].prune, apps['prod-shop-1'].onRemoval]).toEqual([false, 'keep']);
  });

  test.each([
    [{ generators: [{ clusters: {} }] }, /The clusters generator is not supported/],
    [
      {
        generators: [{ matrix: { generators: ['a', 'b'].map((key) => ({ list: { elementsYaml: manyRows(key) } })) } }],
      },
      /more than 5,000 rows/,
    ],
    [{ template: template('same', '{{path}}', 'a') }, /Two Applications are named "same"/],
    [{ template: template('{{absent}}', '{{path}}', 'a') }, /cannot name an Application/],
    [
      { goTemplate: true, template: template('a', '{{ .path.path | nope }}', 'a') },
      /set\.yaml:\d+:\d+: .*function "nope" not defined/,
    ],
    [
      { goTemplate: true, goTemplateOptions: ['missingkey=error'], template: template('{{ .absent }}', 'a', 'a') },
      /an element lacks/,
    ],
  ])('is refused, case %#', async (spec, message) => {
    const { problems, fatal } = await generate({
      generators: [directories],
      template: template('{{path[1]}}', '{{path}}', 'a'),
      ...spec,
    });
    expect([problems, fatal]).toEqual([[expect.stringMatching(message)], []]);
  });
});
