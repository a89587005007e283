import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { digestOf } from '../../model/digest.ts';
import type { KubeObject } from '../../model/object.ts';
import { messageOf, type Position } from '../../model/problem.ts';
import type { Query } from '../../planner/module.ts';
import { RenderFailed } from '../../source/renderer.ts';
import { SourceError } from '../../source/source-error.ts';
import { ChartUnavailable } from './chart/pull.ts';
import type { Template } from './chart/template.ts';
import type { Answer, Ask } from './lookup/answers.ts';
import { idOf } from './lookup/query.ts';
import type { LoadedRelease } from './render.ts';

export interface Lookup {
  query: Query;
  /** The digest of its answer, which may be a Secret. */
  answer: string;
  /** What it asks for may be made from a secret value. */
  isSecret: boolean;
}

interface Outputs {
  first: string;
  /** What differs from `first` is generated. */
  second: string;
  hasSecrets: boolean;
  /**
   * A third run, which can start only after the first, and goes on while those two are parsed. `blind` has placeholders for
   * the secret values. It is empty if that fails, or if the chart saw none.
   */
  third: Promise<{ blind: string; lookups: Lookup[] }>;
}

/** helm ran, and the chart's templates failed. */
export class ChartFailed extends SourceError {}

/** Undefined for a template that is no file of the repository, or may not be: a dependency's. */
export function positionOf({ chart, spec }: LoadedRelease, template: string): Position | undefined {
  const isOwn = chart.files.has(template) && !template.startsWith('charts/');
  return isOwn ? { file: posix.join(spec.chart, template) } : undefined;
}

export async function runHelm(release: LoadedRelease, template: Template, ask: Ask | undefined): Promise<Outputs> {
  const { values, traits } = release;
  const asked = new Map<string, [Query, Answer]>();
  const openly = async (query: Query): Promise<KubeObject[]> => {
    const answer = await (ask as Ask)(query);
    asked.set(idOf(query), [query, answer]);
    return answer.objects;
  };
  const askedBlindly = new Set<string>();
  const runBlindly = (findsSecrets: boolean): Promise<string> =>
    template(values.redacted ?? values.given, {
      async ask(query) {
        askedBlindly.add(idOf(query));
        const { objects, blind } = await (ask as Ask)(query);
        return blind && !findsSecrets ? [] : (blind ?? objects);
      },
    });
  const sawSecrets = (): boolean => [...asked.values()].some(([, { blind }]) => blind);
  const runBlind = async (hasRendered: boolean): Promise<string | undefined> => {
    if (!sawSecrets()) return values.redacted && runBlindly(true);
    // A chart may parse what it finds, such as a certificate, and then cannot do with a placeholder.
    return hasRendered ? runBlindly(true).catch(() => runBlindly(false)) : runBlindly(true);
  };

  const running = template(values.given, { ask: openly });
  const blinding = Promise.allSettled([
    running.then(
      () => runBlind(true),
      () => runBlind(false),
    ),
  ]);
  const [first, second] = await Promise.allSettled([
    running,
    traits.usesClock
      ? running.then(nextSecond).then(() => template(values.given, { ask: openly, timeZone: anotherDay() }))
      : template(values.given, { ask: openly }),
  ]);
  const hasSecrets = values.redacted !== undefined || sawSecrets();
  if (first.status === 'fulfilled' && second.status === 'fulfilled') {
    const third = blinding.then(([blind]) => ({
      blind: (blind.status === 'fulfilled' && blind.value) || '',
      lookups: [...asked].map(([id, [query, answer]]) => ({
        query,
        answer: digestOf(answer),
        isSecret: hasSecrets && !askedBlindly.has(id),
      })),
    }));
    return { first: first.value, second: second.value, hasSecrets, third };
  }
  const [blind] = await blinding;
  const { reason } = (first.status === 'rejected' ? first : second) as PromiseRejectedResult;
  const isSafe = !hasSecrets || (blind.status === 'rejected' && wordsOf(blind.reason) === wordsOf(reason));
  if (reason instanceof RenderFailed)
    throw isSafe ? failureOf(release, wordsOf(reason)) : new ChartFailed(withheld('helm failed'));
  if (isSafe) throw reason;
  if (reason instanceof ChartUnavailable) throw new ChartUnavailable(withheld('A lookup failed'));
  throw reason instanceof SourceError ? new SourceError(withheld('A lookup was refused'), undefined) : reason;
}

function wordsOf(error: unknown): string {
  return error instanceof RenderFailed ? tidy(error.stderr) : messageOf(error);
}

function nextSecond(): Promise<void> {
  return sleep(1001 - (Date.now() % 1000));
}

function failureOf(release: LoadedRelease, reason: string): ChartFailed {
  const [, template = '', line] = /[^\s/(]+\/([^\s:]+):(\d+)?/.exec(reason) ?? [];
  const position = positionOf(release, template);
  return new ChartFailed(`helm failed: ${reason}`, position && line ? { ...position, line: Number(line) } : position);
}

/** A zone in which the date is not today's in UTC, so that a chart that writes the date shows it. */
function anotherDay(): string {
  return new Date().getUTCHours() < 11 ? 'Etc/GMT+12' : 'Etc/GMT-14';
}

/** Where the output is no YAML, helm quotes it, and it may be a Secret's. */
function tidy(stderr: string): string {
  return stderr
    .replace(/(?<=YAML parse error on \S+:)(.*)/s, (reason) =>
      reason.replace(/(?<= )(['"`](?!.?['"`])|map\[|\[\]).*/s, '…'),
    )
    .replace(/^.*?Error: |\s*Use --debug flag.*$/gs, '')
    .replace(/\s*\n\s*/g, ' ')
    .slice(0, 2000);
}

export function withheld(what: string): string {
  return `${what}, for a reason that may quote a decrypted value or a Secret. To see it, run "helm template --dry-run=server" with the decrypted values.`;
}
