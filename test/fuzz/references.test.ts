// The small languages in which people name fields, objects, steps, images and cloud resources.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSelector } from '../../src/applier/selector.ts';
import { formatImage, parseImage } from '../../src/kube/image-reference.ts';
import { loginsFor, loginsIn } from '../../src/kube/pull-secrets.ts';
import { formatPath } from '../../src/model/json.ts';
import { keyOf, parseKey } from '../../src/model/object.ts';
import { inventoryKey, splitInventoryKey } from '../../src/model/step-id.ts';
import { normalizePolicyUrl, parseSecurityPolicy } from '../../src/modules/node-policies/security-policy.ts';
import { interfaceKey, locate, parseInterfaceKey } from '../../src/modules/node-policies/vm.ts';
import { type Leaf, leavesOf, nest, pathsIn } from '../../src/modules/webhooks/defaulting/template.ts';
import { readDirectives } from '../../src/planner/desired/directives.ts';
import { parseFieldPattern } from '../../src/ssa/ignored-fields.ts';
import { largePlan } from '../support/large-plan.ts';
import { cases, damaged, jumble, misshapen, oneOf, outcomeOf } from './fuzzing.ts';

test('a field path that trimtab prints can be pasted into trimtab.dev/ignore, as can its JSON Pointer', () => {
  const key = fc.stringMatching(/^[a-z][a-z0-9./_~-]{0,6}$/);
  const property = fc.property(key, fc.array(fc.oneof(key, fc.nat(20))), (top, rest) => {
    const parts = [top, ...rest].map(String);
    expect(parseFieldPattern(formatPath([top, ...rest]))).toEqual(parts);
    const pointer = parts.map((part) => `/${part.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    expect(parseFieldPattern(pointer)).toEqual(parts);
  });
  fc.assert(property, cases(300));
});

test('a damaged field path is refused, or read with no word lost', () => {
  const paths = damaged('spec.containers[name=app].env[*].value["a.b/c"][0]', [...'.[]"\'=* a']);
  const property = fc.property(paths, (text) => {
    const { value } = outcomeOf(() => parseFieldPattern(text));
    const words = value?.flatMap((part) => (typeof part === 'string' ? part : [part.field, part.value]));
    if (words) expect(words.join('').replace(/\W/g, '')).toBe(text.replace(/\W/g, ''));
  });
  fc.assert(property, cases(500));
});

const anyRef = fc
  .tuple(
    oneOf(['v1', 'Service'], ['serving.test/v1', 'Service'], ['apps/v1', 'Deployment']),
    oneOf(undefined, 'shop', 'web'),
    oneOf('web', 'shop', 'system:web', 'a.b'),
  )
  .map(([[apiVersion, kind], namespace, name]) => ({ apiVersion: apiVersion!, kind: kind!, namespace, name }));

test("an object's key gives back its parts", () => {
  const property = fc.property(anyRef, oneOf(undefined, 'dogus', 'a/b'), (ref, share) => {
    expect(parseKey(keyOf(ref))).toEqual({
      groupKind: keyOf(ref).split('/')[0],
      namespace: ref.namespace,
      name: ref.name,
    });
    expect(splitInventoryKey(inventoryKey(keyOf(ref), share))).toEqual({ key: keyOf(ref), share });
  });
  fc.assert(property, cases(100));
});

test('depends-on finds the object that is meant, or is a problem; never another one, and never nothing', () => {
  const objects = fc.uniqueArray(anyRef, { minLength: 1, selector: keyOf });
  const property = fc.property(objects, oneOf('key', 'kind', 'lower case', 'no namespace'), (refs, spelling) => {
    const meant = refs[0]!;
    const [groupKind, ...rest] = keyOf(meant).split('/');
    const kind = {
      key: groupKind,
      'no namespace': groupKind,
      kind: meant.kind,
      'lower case': groupKind!.toLowerCase(),
    };
    const reference = [kind[spelling], ...(spelling === 'no namespace' ? [meant.name] : rest)].join('/');
    const from = { apiVersion: 'v1', kind: 'Pod', namespace: meant.namespace, name: 'from' };
    const annotations = { 'trimtab.dev/depends-on': ` ${reference} ,\n` };
    const desired = [from, ...refs].map((ref) => ({
      ref,
      id: keyOf(ref),
      key: keyOf(ref),
      details: {},
      json: JSON.stringify({ metadata: ref === from ? { annotations } : {} }),
    }));
    const { directives, problems } = readDirectives(desired as any, false);
    const found = directives.get(keyOf(from))!.dependsOn;
    // A bare "Service" is also the exact name of the core kind.
    const exact = refs.map(keyOf).find((key) => key === reference) ?? keyOf(meant);
    if (found || spelling === 'key') expect([found, problems]).toEqual([[exact], []]);
    else expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining(keyOf(meant))]);
  });
  fc.assert(property, cases(300));
});

const { steps } = largePlan(3);

test('--only picks a step by its own file, name or id, and not the steps of other apps', () => {
  const file = jumble([...'a1 .+()[]{}@$^é'], 6).map((name) => `apps/x${name}.yaml`);
  const property = fc.property(oneOf(...steps), file, (original, source) => {
    const step = { ...original, source: `${source}:12` };
    const { kind, name, namespace } = step.target;
    const others = steps.filter(({ target }) => target.name !== name);
    const selectors = [
      source,
      `./${source}`,
      step.id,
      name,
      `${kind}/${name}`,
      `name=${name}, namespace==${namespace}`,
    ];
    for (const selector of selectors)
      expect([step, ...others].filter(parseSelector(selector)), selector).toEqual([step]);
  });
  fc.assert(property, cases(50));
});

test('--only with a value left out, as by an unset shell variable, never picks everything', () => {
  const selectors = jumble(['name=', 'namespace=', 'tier=', '=', ',', ' ', '\n', 'nothing'], 4);
  const property = fc.property(selectors, (selector) => {
    expect(outcomeOf(() => steps.filter(parseSelector(selector))).value ?? []).toEqual([]);
  });
  fc.assert(property, cases(100));
});

const anyHost = oneOf(
  'localhost',
  'localhost:5000',
  'a.test',
  'b.a.test',
  'a.test:443',
  'a.test.b.test',
  'registry:80',
  '[::1]:5000',
);
const anyRepository = fc.stringMatching(/^[a-z]{1,3}(\/[a-z0-9]{1,2}([._-][a-z])?){0,2}$/);

test('an image reference gives back its parts, with what a runtime fills in', () => {
  const parts = fc.record({
    host: fc.option(anyHost, { nil: undefined }),
    path: anyRepository,
    tag: oneOf(undefined, '1.2-3', 'v1_a', '5000'),
    digest: oneOf(undefined, `sha256:${'ab'.repeat(32)}`),
  });
  const property = fc.property(parts, ({ host, path, tag, digest }) => {
    const image = parseImage(`${host ? `${host}/` : ''}${path}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`);
    expect(image).toEqual({
      registry: host ?? 'index.docker.io',
      repository: host || path.includes('/') ? path : `library/${path}`,
      tag: tag ?? (digest ? undefined : 'latest'),
      digest,
    });
    expect(parseImage(formatImage(image))).toEqual(image);
  });
  fc.assert(property, cases(300));
});

const pullSecret = (config: unknown) => ({ data: { '.dockerconfigjson': btoa(JSON.stringify(config) ?? '') } });

test('a login is chosen for its own registry and for no other', () => {
  const address = fc.tuple(oneOf('', 'https://'), anyHost, oneOf('', '/', '/v1/', '/v2'));
  const property = fc.property(address, anyHost, anyRepository, jumble([...'a: "']), (parts, host, path, password) => {
    const logins = loginsIn(pullSecret({ auths: { [parts.join('')]: { auth: btoa(`user:${password}`) } } }));
    expect(loginsFor(`${host}/${path}`, logins)).toMatchObject(
      host === parts[1] ? [{ username: 'user', password }] : [],
    );
  });
  fc.assert(property, cases(300));
});

test('a misshapen pull secret is refused without being quoted', () => {
  const sound = {
    auths: { 'a.test': { auth: btoa('user:hunter2') }, 'b.test': { username: 'u', password: 'hunter2' } },
  };
  const property = fc.property(misshapen(sound), (config) => {
    expect(outcomeOf(() => loginsFor('a.test/app', loginsIn(pullSecret(config)))).refusal ?? '').not.toContain(
      'hunter',
    );
  });
  fc.assert(property, cases(100));
});

const anyProject = fc.stringMatching(/^(example\.com:)?[a-z][-a-z0-9]{4,8}[a-z0-9]$/);
const anyName = fc.stringMatching(/^[a-z]([-a-z0-9]{0,8}[a-z0-9])?$/);
const anyRegion = oneOf('europe-west1', 'us-central1', 'northamerica-northeast2');

test('a provider id gives back its VM, and a damaged one no VM that it does not spell', () => {
  const property = fc.property(anyProject, anyRegion, anyName, (project, region, name) => {
    const vm = { project, zone: `${region}-b`, name };
    expect(locate(`gce://${project}/${vm.zone}/${name}`)).toEqual(vm);
    expect(parseInterfaceKey(interfaceKey(vm, 'nic1'))).toEqual({ vm, nic: 'nic1' });
  });
  fc.assert(property, cases(100));
  const unspoilt = fc.property(damaged('gce://acme/europe-west1-b/one', [...'/.?#%\n A', '../']), (id) => {
    const vm = locate(id);
    if (vm) expect(new URL(`gce://vm/${Object.values(vm).join('/')}`).pathname).toBe(id.slice('gce:/'.length));
  });
  fc.assert(unspoilt, cases(300));
});

test('every spelling of a security policy gives one path, and a damaged one is refused or stays as it is', () => {
  const start = oneOf('', '/', 'https://www.googleapis.com/compute/v1/', '//compute.googleapis.com/', ' compute/beta/');
  const property = fc.property(
    start,
    anyProject,
    anyRegion,
    anyName,
    oneOf('', '/', '\n'),
    (head, project, region, name, tail) => {
      const path = `projects/${project}/regions/${region}/securityPolicies/${name}`;
      expect(parseSecurityPolicy(head + path + tail)).toEqual({ project, region, name, path });
      expect(normalizePolicyUrl(head + path + tail)).toBe(path);
    },
  );
  fc.assert(property, cases(100));
  const urls = damaged('projects/acme/regions/europe-west1/securityPolicies/edge', [...'/.?#%\n A', '../']);
  const unspoilt = fc.property(urls, (url) => {
    const { value } = outcomeOf(() => parseSecurityPolicy(url));
    if (value) expect(new URL(`gce://policy/${value.path}`).pathname).toBe(`/${url.trim().replace(/^\/|\/$/g, '')}`);
  });
  fc.assert(unspoilt, cases(300));
});

test("a default's path finds its places, with a value or without, and makes up no list", () => {
  const steps = fc.array(oneOf('a', 'b.c', 'constructor', 'a[*]', 'items[*]'), { minLength: 1, maxLength: 4 });
  const property = fc.property(steps, (keys) => {
    const tree = [...keys, 'field'].reduceRight<unknown>((inner, key) => ({ [key]: inner }), 1);
    const [{ pattern, value }] = leavesOf(tree) as [Leaf];
    const path = keys.flatMap((key) => (key.endsWith('[*]') ? [key.slice(0, -3), 0] : [key]));
    expect(pathsIn(nest(pattern, value), pattern)).toEqual([[...path, 'field']]);
    expect(pathsIn(nest(pattern.slice(0, -1), {}), pattern)).toEqual([[...path, 'field']]);
    expect(pathsIn({}, pattern)).toEqual(path.includes(0) ? [] : [[...path, 'field']]);
  });
  fc.assert(property, cases(100));
});
