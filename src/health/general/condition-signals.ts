import { isJsonObject, type Json, stringifyJson } from '../../model/json.ts';
import { type Condition, explain } from '../conditions.ts';
import { unseen } from '../states.ts';
import { type Section, type Signal, signal } from './signal.ts';
import { isBad, type Sense, senseOf, senseOfPhase, wordsOf } from './words.ts';

const summaries = /^(ready|available|healthy|succeeded|completed?)$/i;
/** An object that works as it was is still not what has been declared. */
const vital = /^(synced|reconciled|accepted|admitted|programmed|valid|resolvedrefs|installed)$/i;
/** They report an activity or an option, so neither value is a fault. */
const neutral = /warning|deprecat|(update|upgrade|version)s?available|^(active|running|started|current|updated)$/i;
/** A controller makes these false only once it has tried. */
const verdicts = /^(synced|accepted|admitted|valid)$/i;
/** Milder words, as in `VersionMismatch`, yield to a summary that says that all is well. */
const grave = /fail|error|degraded|unhealthy|stalled|terminal|invalid|denied|rejected|aborted/i;
/** What an object needs, unlike the findings of a scanner. */
const needs =
  /(secret|configmap|service|class|target|source|repository|provider|cluster|dependenc(y|ies))s?(found|exists?)$/i;
const wholePause = /^(reconcil[a-z]+)?(paused|suspended|stopped|hibernated)$/i;
const finalFailure = /^(failed|stalled|denied|rejected|aborted)$|terminal|^invalid/i;

/** The conditions of one section. Where a type is there twice, the list is a log, and the later one counts. */
export function conditionsIn({ fields }: Section): Condition[] {
  const entries = Object.keys(fields).flatMap((key) => (/conditions$/i.test(key) ? entriesOf(fields[key]) : []));
  return [...new Map(entries.map((condition) => [condition.type, condition])).values()];
}

function entriesOf(conditions: Json | undefined): Condition[] {
  if (typeof conditions !== 'object' || !conditions) return [];
  return Object.entries(conditions).flatMap(([key, entry]) => {
    if (!isJsonObject(entry)) return [];
    const { type = Array.isArray(conditions) ? undefined : key, status = entry.state } = entry;
    if (typeof type !== 'string' || !['string', 'boolean'].includes(typeof status)) return [];
    // Some write `true`, as text or not.
    const capitalised = String(status).replace(/^./, (first) => first.toUpperCase());
    const [reason, message] = [entry.reason, entry.message].map((text) =>
      typeof text === 'string' ? text : undefined,
    );
    return { ...entry, type, status: capitalised, reason, message };
  });
}

/** A controller that has written one entry of a list for this generation has left its older ones behind. */
export function withoutLeftovers(sections: Section[], generation: number): Section[] {
  const listOf = ({ path, fields }: Section): string => `${path} ${stringifyJson(fields.controllerName ?? '')}`;
  const seenAt = (section: Section): number =>
    Math.max(0, ...conditionsIn(section).map(({ observedGeneration }) => Number(observedGeneration) || 0));
  const entries = sections.filter(({ fields }) => fields.controllerName);
  const current = new Set(entries.filter((entry) => seenAt(entry) >= generation).map(listOf));
  return sections.filter((one) => !(current.has(listOf(one)) && seenAt(one) > 0 && seenAt(one) < generation));
}

/** `headlines` are the types that the kind's CRD shows as its readiness. */
export function conditionSignals(section: Section, generation: number, headlines: string[]): Signal[] {
  const conditions = conditionsIn(section);
  const isReady = conditions.some(({ type, status }) => /^ready$/i.test(type) && status === 'True');
  // Controllers leave a lesser condition at the generation that last changed it.
  const isSeen = conditions.some(({ observedGeneration }) => Number(observedGeneration) >= generation);
  const { phase } = section.fields;
  // Some keep a condition for each activity that there has been.
  const isOver = typeof phase === 'string' && /^(succeeded|successful|completed?)$/i.test(phase);
  return conditions.flatMap((condition) => {
    const isHeadline = headlines.includes(condition.type);
    const found = signalOf(condition, isHeadline, isReady);
    if (!found) return [];
    const isOfPart = section.path.length > 0 && !isHeadline && found.reading.state !== 'failed';
    const isPast = isOver && condition.status === 'True' && found.reading.state === 'progressing';
    const weight = isOfPart || isPast ? 'detail' : found.weight;
    const observed = Number(condition.observedGeneration);
    const isStale = observed > 0 && observed < generation && (found.weight === 'summary' || !isSeen);
    return { reading: isStale ? unseen : found.reading, weight };
  });
}

function signalOf(condition: Condition, isHeadline: boolean, isReady: boolean): Signal | undefined {
  const { type, status, reason = '', severity } = condition;
  const text = explain(condition);
  const why = senseOf(reason);
  const isError = isBad(why) || severity === 'Error' || /^\W*(error|failed)\b/i.test(condition.message ?? '');
  const sense = senseOfType(type, isHeadline);
  // In a list that is a log, this is what it was before it became ready.
  if (isReady && /^(not|partially)ready$/i.test(type)) return undefined;
  if (type === 'Progressing') return progressSignal(condition, isError, isReady);

  if (sense === 'good') {
    const weight = summaries.test(type) || isHeadline ? 'summary' : vital.test(type) ? 'vital' : 'detail';
    if (status === 'True')
      return signal(weight === 'summary' && /failed$/i.test(reason) ? 'error' : 'good', text, weight);
    if (why === 'paused' && weight !== 'detail') return signal('paused', text, weight);
    if (weight === 'detail' && isSwitchedOff(reason)) return undefined;
    const isRefused = verdicts.test(type) && status === 'False' && senseOfPhase(reason) !== 'busy';
    if (!(isError || isRefused) || status === 'Unknown') return signal('busy', text, weight);
    const isMinor = severity === 'Info' || severity === 'Warning';
    return signal('error', text, weight === 'detail' && why === 'failure' && !isMinor ? 'vital' : weight);
  }
  if (status === 'False') return isError && !isBad(sense) ? signal('error', text, 'detail') : undefined;
  if (status !== 'True' || !sense) return undefined;
  if (sense === 'paused') return wholePause.test(type) ? signal(sense, text, 'vital') : undefined;
  // That one action has failed does not show that the controller has given up.
  if (isBad(sense))
    return signal(finalFailure.test(type) ? 'failure' : 'error', text, grave.test(type) ? 'vital' : 'detail');
  // What is pending may be waiting for a person, while the object serves.
  return signal(isError ? 'error' : 'busy', text, /pending/i.test(type) ? 'detail' : 'vital');
}

/** As on a Deployment, it may stay true after a rollout, and turn false when one is given up. The reason tells. */
function progressSignal(condition: Condition, isError: boolean, isReady: boolean): Signal | undefined {
  const { status, reason = '' } = condition;
  if (isError) return signal('error', explain(condition), 'vital');
  if (senseOf(reason) === 'paused') return signal('paused', explain(condition), 'vital');
  const isOver = status === 'False' || isReady || /(?<!not|un)(available|complete|succe|finished)/i.test(reason);
  return isOver ? undefined : signal('busy', explain(condition), 'vital');
}

/** What it means that a condition of this type is true. */
function senseOfType(type: string, isHeadline: boolean): Sense | undefined {
  const name = type.slice(type.lastIndexOf('/') + 1);
  if (neutral.test(name) && !isHeadline) return undefined;
  // The last word is what is said of the others: `ErrorPagesReady`, `InstallFailed`.
  const words = wordsOf(name);
  const sense = words.some((word) => /^(not?|partially)$/.test(word)) ? senseOf(name) : senseOf(words.at(-1) ?? '');
  return sense ?? senseOf(name) ?? (isHeadline || needs.test(name) ? 'good' : undefined);
}

function isSwitchedOff(reason: string): boolean {
  return /disabled|not(required|enabled|configured|requested|needed|applicable)|skipped/i.test(reason);
}
