// What trimtab writes and reads back later, when somebody may have edited it: plans, state, caches and comments.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { parseSavedPlan, serializePlan } from '../../src/applier/saved-plan.ts';
import { decodeMemo, encodeMemo, unseal } from '../../src/modules/charts/render-memo.ts';
import { markerOf, PlanComment } from '../../src/review/comment.ts';
import { readCache, writeCache } from '../../src/source/cache.ts';
import { listHistory } from '../../src/state/history.ts';
import { readOutputs } from '../../src/state/outputs.ts';
import { decodeRecord, encodeRecord, readRecord } from '../../src/state/record.ts';
import { Shards } from '../../src/state/shards.ts';
import { configMapKind, stateMetadata } from '../../src/state/stored.ts';
import { largePlan } from '../support/large-plan.ts';
import { createFolder } from '../support/repository.ts';
import { cases, damaged, jumble, misshapen, oneOf, outcomeOf } from './fuzzing.ts';

const installationRef = { installation: 'prod', namespace: 'trimtab-system' };
const jsonPieces = [...'{}[]",:1e- \\\n', 'null', '12345678901234567890,'];
const damagedJson = (value: object) =>
  fc.oneof(
    damaged(JSON.stringify(value), jsonPieces),
    misshapen(value).map((it) => JSON.stringify(it ?? null)),
  );

test('a damaged plan is refused, unless it still says the same', () => {
  const plan = largePlan(1);
  const property = fc.property(damagedJson(JSON.parse(serializePlan(plan))), (text) => {
    const { value = plan, refusal = 'plan.json' } = outcomeOf(() => parseSavedPlan(text, 'plan.json'));
    expect([value, refusal]).toEqual([plan, expect.stringContaining('plan.json')]);
  });
  fc.assert(property, cases(300));
});

test('a record comes back as it was, short or compressed', () => {
  const property = fc.property(fc.jsonValue(), oneOf(0, 20_000), fc.bigInt(), (json, length, integer) => {
    const value = { json: JSON.parse(JSON.stringify(json)), padding: 'é'.repeat(length), integer };
    const written = encodeRecord(installationRef, 'status', value);
    expect(encodeRecord(installationRef, 'status', decodeRecord(JSON.parse(JSON.stringify(written))))).toEqual(written);
  });
  fc.assert(property, cases(100));
});

test('a compressed record that is damaged is refused, unless it still says the same', () => {
  const value = { padding: 'a'.repeat(20_000) };
  const record = encodeRecord(installationRef, 'status', value);
  const property = fc.property(damaged(record.binaryData!['json.gz']!, [...'Aa0+=']), (text) => {
    expect(outcomeOf(() => decodeRecord({ ...record, binaryData: { 'json.gz': text } })).value ?? value).toEqual(value);
  });
  fc.assert(property, cases(100));
});

test("a damaged record, or a task's damaged outputs, is refused by name without being quoted", async () => {
  const metadata = stateMetadata(installationRef, 'outputs');
  const property = fc.asyncProperty(damagedJson({ password: 'hunter2' }), async (json) => {
    const live: any = { get: async () => ({ metadata, data: { json, outputs: btoa(json) } }) };
    for (const read of [readOutputs, readRecord]) {
      const outcome = await read(live, installationRef, 'a').catch((error) => error.message);
      expect(outcome).toEqual(
        typeof outcome === 'string' ? expect.stringContaining(`${metadata.name} is damaged.`) : expect.any(Object),
      );
      expect(outcome).not.toBeNull();
    }
  });
  await fc.assert(property, cases(100));
});

test("a chart's stored render comes back as it was, and a damaged one is a miss", () => {
  const key = 'ab'.repeat(16);
  const property = fc.property(fc.array(fc.json(), { maxLength: 3 }), fc.noBias(fc.nat()), (texts, at) => {
    const items: any[] = texts.map((json, index) => ({ key: `k${index}`, json }));
    const bytes = encodeMemo({ renders: [{ id: 'a', inputs: 'b', lookups: [], key, items }] });
    const itemsIn = () => decodeMemo(bytes).renders.map((render) => unseal(render, key)?.items)[0];
    expect(itemsIn()).toEqual(items);
    bytes[at % bytes.length]! ^= 1;
    expect(itemsIn() ?? items).toEqual(items);
  });
  fc.assert(property, cases(100));
});

test('a damaged inventory is refused by name, or is still a map', () => {
  const metadata = stateMetadata(installationRef, 'inventory', 'inventory-0');
  const property = fc.property(damagedJson({ 'object/Service/shop/web': { uid: 'a' } }), (entries) => {
    const { refusal } = outcomeOf(
      () => new Shards(installationRef, [{ ...configMapKind, metadata, data: { entries } }]),
    );
    if (refusal) expect(refusal).toContain(metadata.name);
    else expect(entries).toMatch(/^\s*\{/);
  });
  fc.assert(property, cases(200));
});

test('one damaged summary does not hide the rest of the history', async () => {
  const sound = { number: 1, causes: ['repository'] };
  const entry = (text: string) => ({ metadata: { name: 'a', annotations: { 'trimtab.dev/summary-v1': text } } });
  const property = fc.asyncProperty(damagedJson({ ...sound, number: 2 }), async (text) => {
    const live: any = { list: async () => [entry(JSON.stringify(sound)), entry(text)] };
    expect(await listHistory(live, installationRef)).toContainEqual(sound);
  });
  await fc.assert(property, cases(100));
});

test('a damaged cache file is a miss', () => {
  const { path } = createFolder();
  vi.stubEnv('XDG_CACHE_HOME', path);
  const value = { entries: [{ name: 'web', line: 12 }] };
  writeCache('key', value);
  const folder = join(path, 'trimtab/source');
  const file = join(folder, readdirSync(folder)[0]!);
  const sound = readFileSync(file, 'utf8');
  const property = fc.property(damaged(sound, jsonPieces), (text) => {
    writeFileSync(file, text);
    expect(readCache('key')).toEqual(text === sound ? value : undefined);
  });
  fc.assert(property, cases(100));
  vi.unstubAllEnvs();
});

test("a review keeps to its own comment, and to its plan under each outcome, whatever others' comments say", async () => {
  const [ours, theirs] = [
    markerOf(installationRef, 'uid'),
    markerOf({ ...installationRef, installation: 'prod-2' }, 'uid'),
  ];
  const text = jumble([ours, theirs, '<!-- end of outcome -->', '---', '\n', 'a'], 6);
  const other = fc.oneof(
    text.map((body) => ({ author: 'visitor', body })),
    text.map((body) => ({ author: 'bot', body: theirs + body })),
  );
  // A plan shows foreign text only after a diff's mark.
  const anyPlan = text.map((it) => `### Plan\n\n${it.replace(/^/gm, '+ ')}.`);
  const property = fc.asyncProperty(fc.array(other), anyPlan, async (others, plan) => {
    const comments = others.map((comment, id) => ({ ...comment, id }));
    const forge: any = {
      self: async () => 'bot',
      comments: async () => comments,
      writeComment: async (_: number, body: string, id = comments.length) =>
        comments.splice(id, 1, { id, author: 'bot', body }),
    };
    await (await PlanComment.read(forge, 1, ours)).show(plan);
    for (const outcome of ['Applying.', 'Applied.'])
      await (await PlanComment.read(forge, 1, ours)).showOutcome(outcome);
    expect(comments.map(({ body }) => body)).toEqual([
      ...others.map(({ body }) => body),
      `${ours}\nApplied.\n\n<!-- end of outcome -->\n---\n\n${plan}`,
    ]);
  });
  await fc.assert(property, cases(100));
});
