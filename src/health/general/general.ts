import { statesWorstFirst } from '../../model/health.ts';
import { isJsonObject, type JsonObject, valueAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { healthy, progressing, type Reading, suspended, unseen } from '../states.ts';
import { conditionSignals, conditionsIn, withoutLeftovers } from './condition-signals.ts';
import { countSignals } from './count-signals.ts';
import { fieldSignals, flagSignal, isHealthField, phaseSignal } from './field-signals.ts';
import { type Signal, sectionsOf } from './signal.ts';
import type { StatusShape } from './status-shape.ts';

/** The health of a kind that has no rule, by the conventions that controllers share and by what its CRD says. */
export function generalReading(object: KubeObject, shape: StatusShape): Reading {
  const pause = pauseIn(object.spec);
  if (pause) return suspended(`it is ${pause}`);
  if (isBlank(object.status)) return shape.reportsHealth ? progressing('it has no status yet') : healthy;

  const signals = signalsOf(object, shape);
  // A first status may hold no more than an id, or the generation.
  if (
    signals.length === 0 &&
    shape.fields.some(isHealthField) &&
    sectionsOf(object.status as JsonObject).flatMap(conditionsIn).length === 0
  )
    return {
      ...progressing('its status does not say yet how it is doing'),
      assumption: 'its status reports no trouble',
    };
  const isWellOverall = signals.some(({ weight, reading }) => weight === 'summary' && reading.state === 'healthy');
  const counted = signals.filter(({ weight }) => weight !== 'detail' || !isWellOverall);
  const worst = counted.toSorted((left, right) => rank(left) - rank(right))[0]?.reading ?? healthy;
  return worst.state === 'progressing' && worst !== unseen && isScaledToZero(object) ? healthy : worst;
}

/** The spec asks for a pause with a flag, or with the state that it wants of itself or of a part. */
function pauseIn(spec: unknown): string | undefined {
  const flag = ['paused', 'pause', 'suspend', 'suspended'].find((key) => valueAt(spec, [key]) === true);
  if (flag) return flag.startsWith('pause') ? 'paused' : 'suspended';
  const parts = isJsonObject(spec) ? [spec, ...Object.values(spec)] : [];
  return parts
    .flatMap((part) => [valueAt(part, ['state']), valueAt(part, ['desiredState'])])
    .map((state) => (typeof state === 'string' ? state.toLowerCase() : ''))
    .find((state) => /^(paused|suspended|stopped)$/.test(state));
}

/** It is as declared, though it may say that it is not available. */
function isScaledToZero({ spec, status }: KubeObject): boolean {
  return valueAt(spec, ['replicas']) === 0 && valueAt(status, ['replicas']) === 0;
}

export function signalsOf(object: KubeObject, shape: StatusShape): Signal[] {
  const { generation = 0 } = object.metadata;
  const sections = withoutLeftovers(sectionsOf(object.status as JsonObject), generation);
  const present = sections.flatMap(conditionsIn).map(({ type }) => type);
  return [
    ...sections.flatMap((section) => [
      ...conditionSignals(section, generation, shape.headlines),
      ...fieldSignals(section),
      ...countSignals(object, section, shape.fields),
    ]),
    ...shape.columns.flatMap((path) => columnSignals(object, path)),
    ...shape.headlines.filter((type) => !present.includes(type)).map((type) => awaited(`it is not ${type} yet`)),
  ];
}

function columnSignals({ status }: KubeObject, path: string[]): Signal[] {
  const [name, value] = [path.join('.'), valueAt(status, path)];
  const beside = valueAt(status, path.slice(0, -1)) as JsonObject;
  if (value === undefined || value === '') return [awaited(`its ${name} is not set yet`)];
  if (typeof value === 'boolean') return [flagSignal(name, value, beside, 'summary')];
  return typeof value === 'string' && !/^\d/.test(value) ? [phaseSignal(name, value, beside, 'summary')] : [];
}

/** The CRD promises it, which counts unless the status says otherwise that all is well. */
function awaited(reason: string): Signal {
  return { reading: progressing(reason), weight: 'detail' };
}

/** A pause explains whatever else is amiss. Otherwise the worst and most certain counts, in the summary's words. */
function rank({ reading: { state, patience, assumption }, weight }: Signal): number {
  const severity = state === 'suspended' ? -1 : statesWorstFirst.indexOf(state);
  return severity * 4 + (patience || assumption ? 2 : 0) + (weight === 'summary' ? 0 : 1);
}

export function isBlank(status: unknown): boolean {
  if (Array.isArray(status)) return status.length === 0;
  return isJsonObject(status)
    ? Object.values(status).every(isBlank)
    : status === undefined || status === null || status === '';
}
