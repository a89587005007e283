// Searches all that trimtab has shown or kept for the secrets that it has handled.
import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { key as ageKey } from '../source/encrypting.ts';
import { hookSecret } from '../support/agent.ts';
import { planted } from '../support/random-changes.ts';
import { madeUpToken } from '../support/scanning.ts';
import { installationRef } from './declarations.ts';
import type { World } from './world.ts';

/** As it is, and in base64 at each of the three places where it can start inside a longer text. */
function spellingsOf(secret: string) {
  const encoded = [0, 1, 2].map((skipped) => btoa(secret.slice(skipped)).slice(0, -4));
  return [secret, ...encoded];
}

/** `values` are those of the cluster's Secrets. */
export function secretsIn(values: string[], forgeToken: string) {
  // Every key of one curve starts alike. The private number is in the rest of the first line and in the second.
  const keys = values.flatMap((value) => /PRIVATE KEY-----(?:\n|\\n)\S{48}(\S{16})/.exec(value)?.[1] ?? []);
  expect(keys.length, 'the keys of the Webhook and of the Defaults').toBeGreaterThan(1);
  const digests = values.filter((value) => value.includes(planted)).flatMap((value) => [value, btoa(value)]);
  return [
    ...[planted, madeUpToken, forgeToken, hookSecret, /AGE-SECRET-KEY-\w+/.exec(ageKey)![0], ...keys].flatMap(
      spellingsOf,
    ),
    ...digests.map((value) => hash('sha256', value).slice(0, 12)),
  ];
}

export function textsUnder(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'));
}

export function leaksIn(places: Record<string, string[]>, secrets: string[]) {
  return Object.entries(places).flatMap(([place, texts]) => {
    const text = texts.join('\n');
    const found = secrets.map((secret) => text.indexOf(secret)).filter((at) => at !== -1);
    return found.map((at) => `In ${place}: ${text.slice(Math.max(0, at - 200), at + 60)}`);
  });
}

async function placesOf({ cluster, run, shown, agents, witness, cache }: World) {
  const history = JSON.parse((await run('history', '-n', installationRef.namespace, '--format=json')).stdout);
  expect(history.length).toBeGreaterThan(0);
  await run('history', String(history[0].number), '-n', installationRef.namespace);
  await run('status', '-n', installationRef.namespace);
  const comments = [...shown].filter((text) => text.includes('<!-- trimtab review'));
  expect(comments.join(), 'a review of a change to the encrypted Secret').toContain('sealed');
  const kinds =
    'events,leases,deployments,mutatingwebhookconfigurations,validatingwebhookconfigurations,exposedsecretreports';
  return {
    'a plan, status, comment or metric': [...shown],
    'a log': agents.all.map(({ stderr }) => stderr()),
    'the state or the history': [...witness.stored],
    'the cache': textsUnder(cache),
    'an Event, a report or another object': [
      await cluster.kubectl('get', kinds, '-n', installationRef.namespace, '-o', 'json'),
    ],
  };
}

export async function expectNoLeaks(world: World) {
  await world.agents.stop();
  const secrets = secretsIn([...world.witness.secretValues], world.forge.token);
  expect(leaksIn(await placesOf(world), secrets)).toEqual([]);
}
