import fc from 'fast-check';
import { applyPatch } from 'rfc6902';
import { describe, expect, test } from 'vitest';
import { Defaulter } from '../../src/modules/webhooks/defaulting/defaulter.ts';
import { checkDefaults } from '../../src/modules/webhooks/defaulting/validate.ts';
import { Reviewer } from '../../src/modules/webhooks/server/reviewer.ts';

const kinds = [{ apiVersion: 'shop.example.com/v1', kind: 'Order' }];
const creator = 'shop.example.com/creator';
const modifier = 'shop.example.com/lastModifier';
const order = (spec?: unknown, annotations?: object): any =>
  JSON.parse(JSON.stringify({ ...kinds[0], metadata: { name: 'a', annotations }, spec }));
const byAnn = { [creator]: 'ann', [modifier]: 'ann' };

/** Reviews a write, and applies the answer's patch with an independent implementation of JSON Patch. */
function review(spec: any, object: any, { oldObject, user = 'ann', schema, ...request }: any = {}) {
  const reviewer = new Reviewer();
  const [version, group] = object.apiVersion.split('/').reverse();
  const schemas = { 'shop.example.com/v1/Order': schema };
  reviewer.load([{ name: 'rule', spec: { kinds, ...spec }, schemas }]);
  const response = reviewer.review('/defaults/rule', {
    uid: '1',
    kind: { group, version, kind: object.kind },
    operation: oldObject ? 'UPDATE' : 'CREATE',
    userInfo: { username: user },
    ...structuredClone({ object, oldObject }),
    ...request,
  });
  const patch = response.patch ? JSON.parse(Buffer.from(response.patch, 'base64').toString()) : [];
  const result = structuredClone(object);
  expect(applyPatch(result, patch).filter(Boolean)).toEqual([]);
  return { ...response, patch, result, message: response.status?.message };
}

describe('filling', () => {
  const size = { defaults: { spec: { size: 1 } } };

  test('makes missing parents, in one operation', () => {
    const { patch } = review({ defaults: { spec: { a: { b: 1 }, c: 2 } } }, order());
    expect(patch).toEqual([{ op: 'add', path: '/spec', value: { a: { b: 1 }, c: 2 } }]);
  });

  test.each([7, 0, false, '', null, [], {}])('keeps the value %j', (value) => {
    expect(review(size, order({ size: value }))).toMatchObject({ allowed: true, patch: [] });
  });

  test('reaches every item of nested lists, and makes no list up', () => {
    const spec = { defaults: { spec: { 'lines[*]': { 'parts[*]': { unit: 'kg' } }, 'notes[*]': { to: 'all' } } } };
    const { result } = review(spec, order({ lines: [{ parts: [{}, { unit: 'g' }] }, {}, 'text'] }));
    expect(result.spec).toEqual({ lines: [{ parts: [{ unit: 'kg' }, { unit: 'g' }] }, {}, 'text'] });
  });

  test('escapes keys, and is not fooled by inherited names', () => {
    const spec = { defaults: { metadata: { annotations: { 'a.io/b~c': 'x' } }, spec: { toString: 1 } } };
    expect(review(spec, order({}, {})).patch.map(({ path }: any) => path)).toEqual([
      '/metadata/annotations/a.io~1b~0c',
      '/spec/toString',
    ]);
  });

  test('expressions see the defaulted object, the old one, the user and the item', () => {
    const computed = {
      spec: {
        double: 'object.spec.size * 2',
        was: 'oldObject.spec.size',
        owner: 'user.username',
        'lines[*]': { label: "item.name == 'skip' ? dyn(null) : item.name + '!'" },
      },
    };
    const object = order({ lines: [{ name: 'a' }, { name: 'skip' }] });
    const { result } = review({ ...size, rules: [{ computed }] }, object, { oldObject: order({ size: 9 }) });
    expect(result.spec).toEqual({
      size: 1,
      double: 2,
      was: 9,
      owner: 'ann',
      lines: [{ name: 'a', label: 'a!' }, { name: 'skip' }],
    });
  });

  test('a rule wins over the plain default for the same field', () => {
    const spec = { ...size, rules: [{ when: 'has(object.spec.bulk)', defaults: { spec: { size: 100 } } }] };
    expect(review(spec, order({ bulk: true })).result.spec.size).toBe(100);
    expect(review(spec, order({})).result.spec.size).toBe(1);
  });

  test('a rule for CREATE leaves an update alone', () => {
    const spec = {
      rules: [
        { operations: ['CREATE'], ...size },
        { operations: ['CREATE'], deny: 'no' },
      ],
    };
    expect(review(spec, order({}), { oldObject: order({}) })).toMatchObject({ allowed: true, patch: [] });
  });

  test('an update does not gain an immutable field, but gets a dropped one back', () => {
    const pod = (container: object) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {},
      spec: { containers: [container] },
    });
    const spec = { kinds: [{ apiVersion: 'v1', kind: 'Pod' }], defaults: { spec: { 'containers[*]': { tty: true } } } };
    expect(review(spec, pod({}), { oldObject: pod({}) }).patch).toEqual([]);
    expect(review(spec, pod({}), { oldObject: pod({ tty: true }) }).result).toEqual(pod({ tty: true }));
  });
});

describe('changing and removing', () => {
  const overwrite = (spec: object, when?: string) => ({ overwrite: true, when, defaults: { spec } });

  test('only a rule that says so replaces a value, and the later one wins', () => {
    expect(review({ rules: [{ defaults: { spec: { size: 1 } } }] }, order({ size: 5 })).patch).toEqual([]);
    const rules = [overwrite({ size: 1, unit: 'kg' }), overwrite({ size: 2 })];
    expect(review({ rules }, order({ size: 5 })).result.spec).toEqual({ size: 2, unit: 'kg' });
    expect(review({ rules }, order({ size: 2, unit: 'kg' })).patch).toEqual([]);
  });

  test('a computed value replaces items and filters lists, and null leaves a value alone', () => {
    const name = "item.name.startsWith('x-') ? dyn(null) : 'x-' + item.name";
    const computed = { spec: { lines: 'object.spec.lines.filter(line, !has(line.free))', 'lines[*]': { name } } };
    const object = order({ lines: [{ name: 'a', free: true }, { name: 'b' }, { name: 'x-c' }] });
    expect(review({ rules: [{ overwrite: true, computed }] }, object).result.spec.lines).toEqual([
      { name: 'x-b' },
      { name: 'x-c' },
    ]);
  });

  test('a removed field is not filled again', () => {
    const remove = ['spec.size', 'spec.lines[*].note', 'metadata.annotations["a.io/b"]', 'spec.absent.field'];
    const spec = { defaults: { spec: { size: 1 } }, rules: [{ when: 'has(object.spec.lines)', remove }] };
    const { result } = review(spec, order({ size: 3, lines: [{ note: 'x' }, {}] }, { 'a.io/b': 'c' }));
    expect(result).toEqual(order({ lines: [{}, {}] }, {}));
    expect(review(spec, result).patch).toEqual([]);
    expect(review(spec, order({})).result.spec).toEqual({ size: 1 });
  });

  test.each(['object.spec.name + "!"', 'object.spec.name + object.spec.name'])(
    '%s never settles, and denies',
    (name) => {
      const { message } = review({ rules: [{ overwrite: true, computed: { spec: { name } } }] }, order({ name: 'a' }));
      expect(message).toContain('keep changing spec.name');
    },
  );

  test('an immutable field that the update leaves alone stays, and one that it sends anew is changed', () => {
    const pod = (image: string) => ({ apiVersion: 'v1', kind: 'Pod', metadata: {}, spec: { containers: [{ image }] } });
    const spec = {
      kinds: [{ apiVersion: 'v1', kind: 'Pod' }],
      rules: [overwrite({ 'containers[*]': { image: 'ours' } })],
    };
    expect(review(spec, pod('old'), { oldObject: pod('old') }).patch).toEqual([]);
    expect(review(spec, pod('new'), { oldObject: pod('old') }).result).toEqual(pod('ours'));
  });

  test('a write to status changes nothing else', () => {
    const spec = { rules: [overwrite({ size: 1 }), { remove: ['spec.note'] }] };
    const object = order({ size: 5, note: 'x' });
    expect(review(spec, object, { oldObject: object, subResource: 'status' }).patch).toEqual([]);
  });
});

describe('denying', () => {
  test('gives the message, fixed or computed, judging the defaulted object', () => {
    const rules = [
      { when: 'object.spec.size > 5', denyExpression: "'size ' + string(object.spec.size) + ' is too big'" },
      { when: 'object.spec.size == 1', deny: 'Order more.' },
    ];
    const spec = { defaults: { spec: { size: 1 } }, rules };
    expect(review(spec, order({ size: 6 }))).toMatchObject({
      allowed: false,
      status: { code: 400, message: 'size 6 is too big' },
    });
    expect(review(spec, order()).message).toBe('Order more.');
    expect(review(spec, order({ size: 2 })).allowed).toBe(true);
  });

  test('an expression that fails is named', () => {
    const { allowed, message } = review({ rules: [{ computed: { spec: { a: 'object.spec.nothing' } } }] }, order({}));
    expect(allowed).toBe(false);
    expect(message).toMatch(/^mutation failed: spec\.rules\[0\]\.computed\.spec\.a: .*nothing/);
  });

  test('DELETE and CONNECT pass, and another kind or version does not', () => {
    const spec = { rules: [{ deny: 'no' }] };
    for (const operation of ['DELETE', 'CONNECT']) expect(review(spec, order(), { operation }).allowed).toBe(true);
    expect(review(spec, { ...order(), kind: 'Cart' }).message).toMatch(/unhandled kind shop.example.com\/v1\/Cart/);
    expect(review(spec, { ...order(), apiVersion: 'shop.example.com/v2' }).message).toMatch(/unhandled kind/);
  });

  test('unknown fields are denied outside metadata, unless they are stored already', () => {
    const schema = {
      properties: { spec: { properties: { size: {}, free: {}, lines: { items: { properties: {} } } } } },
    };
    const strict = (object: any, oldObject?: any) => review({}, object, { schema, oldObject });
    expect(strict(order({ sise: 1, lines: [{ x: 1 }] })).message).toBe('unknown field spec.sise, spec.lines[0].x');
    expect(strict({ ...order({ free: { any: 1 } }), metadata: { odd: 1 } }).allowed).toBe(true);
    expect(strict(order({ sise: 1, size: 2 }), order({ sise: 1 })).allowed).toBe(true);
  });
});

describe('authors', () => {
  const spec = { trackAuthors: true, defaults: { spec: { size: 1 } } };
  const update = (object: any, oldObject: any, more = {}) =>
    review(spec, object, { oldObject, user: 'bob', ...more }).result.metadata.annotations;

  test('a create overwrites forged ones, and leaves true ones', () => {
    expect(review(spec, order({}, { [modifier]: 'eve' })).result.metadata.annotations).toEqual(byAnn);
    expect(review(spec, order({ size: 1 }, byAnn)).patch).toEqual([]);
  });

  test('the modifier changes with the spec only', () => {
    const old = order({ size: 1 }, byAnn);
    expect(update(order({ size: 2 }, byAnn), old)).toEqual({ ...byAnn, [modifier]: 'bob' });
    expect(update(order({ size: 1 }, { ...byAnn, note: 'x' }), old)).toEqual({ ...byAnn, note: 'x' });
  });

  test('a dropped default, or one that the stored object lacks, is no change', () => {
    expect(update(order({}, byAnn), order({ size: 1 }, byAnn))).toEqual(byAnn);
    expect(update(order({}, byAnn), order({}, byAnn))).toEqual(byAnn);
  });

  test('they cannot be removed, changed, or claimed on an older object', () => {
    const forged = { [creator]: 'eve', [modifier]: 'eve' };
    expect(update(order({ size: 1 }), order({ size: 1 }, byAnn))).toEqual(byAnn);
    expect(update(order({ size: 1 }, forged), order({ size: 1 }, byAnn))).toEqual(byAnn);
    expect(update(order({ size: 1 }, forged), order({ size: 1 }))).toEqual({});
    expect(update(order({ size: 2 }, forged), order({ size: 1 }, byAnn), { subResource: 'status' })).toEqual(byAnn);
  });

  test('the core group has no prefix, and a kind without spec counts its content', () => {
    const map = (value: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: {}, data: { value } });
    const rule = { kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }], trackAuthors: true };
    const oldObject = review(rule, map('a')).result;
    const { result } = review(rule, map('b'), { oldObject, user: 'bob' });
    expect(result.metadata.annotations).toEqual({ creator: 'ann', lastModifier: 'bob' });
  });
});

test('the patch gives the defaulted object, keeps every value, and leaves a second review nothing to do', () => {
  const key = fc.constantFrom('a', 'b', 'c/d', '~e', '0');
  const scalar = fc.constantFrom(0, 1, '', 'x', true, false);
  const map = (keys: fc.Arbitrary<string>, values: fc.Arbitrary<unknown>) =>
    fc.dictionary(keys, values, { maxKeys: 3, noNullPrototype: true });
  const { value, tree } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.constant(null),
      map(key, tie('value')),
      fc.array(tie('value'), { maxLength: 3 }),
    ),
    tree: map(
      fc.oneof(
        key,
        key.map((name) => `${name}[*]`),
      ),
      fc.oneof({ maxDepth: 2 }, scalar, fc.constant([{}]), tie('tree')),
    ),
  }));
  const when = fc.constantFrom('true', 'has(object.spec.a)', '!has(object.spec.b)', "request.operation == 'UPDATE'");
  const rule = fc.oneof(
    fc.record({ when, defaults: fc.record({ spec: tree }) }),
    fc.record({ when, computed: fc.constant({ spec: { b: 'size(object.spec)', 'a[*]': { a: 'user.username' } } }) }),
  );
  const spec = fc.record({
    defaults: fc.record({ spec: tree }),
    rules: fc.array(rule, { maxLength: 3 }),
    trackAuthors: fc.boolean(),
  });
  const object = fc.tuple(map(key, value), fc.constantFrom(undefined, {}, byAnn)).map((parts) => order(...parts));

  const contains = (whole: any, part: any): boolean =>
    typeof part === 'object' && part !== null
      ? Object.keys(part).every((name) => contains(whole?.[name], part[name]))
      : whole === part;
  fc.assert(
    fc.property(spec, object, fc.option(object, { nil: undefined }), (spec, object, oldObject) => {
      const { result, message } = review(spec, object, { oldObject, user: 'bob' });
      expect(message).toBeUndefined();
      const write = {
        operation: oldObject ? 'UPDATE' : 'CREATE',
        userInfo: { username: 'bob' },
        ...structuredClone({ object, oldObject }),
      };
      new Defaulter({ kinds, ...spec }).decide(write as any);
      expect(result).toEqual(write.object);
      expect(contains(result.spec, object.spec)).toBe(true);
      expect(review(spec, result, { oldObject, user: 'bob' }).patch).toEqual([]);
    }),
    { seed: 6, numRuns: 1000 },
  );

  const remove = fc.subarray(['spec.a', 'spec.b.a', 'spec.a[*].b', 'spec["c/d"]'], { minLength: 1 });
  const always = fc.constant('true');
  const changing = fc.oneof(
    fc.record({ when: always, defaults: fc.record({ spec: tree }), overwrite: fc.boolean() }),
    fc.record({ when: always, remove }),
  );
  fc.assert(
    fc.property(fc.array(changing, { maxLength: 4 }), object, (rules, object) => {
      fc.pre(checkDefaults({ kinds, rules } as any).length === 0);
      const { result, message } = review({ rules }, object);
      expect(message).toBeUndefined();
      const write = { operation: 'CREATE', userInfo: {}, object: structuredClone(object) };
      new Defaulter({ kinds, rules } as any).decide(write as any);
      expect(result).toEqual(write.object);
      expect(review({ rules }, result).patch).toEqual([]);
    }),
    { seed: 6, numRuns: 500 },
  );
});
