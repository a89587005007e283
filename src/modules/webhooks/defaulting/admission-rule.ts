import type { Defaults } from '../../../generated/defaults.ts';
import { digestOf } from '../../../model/digest.ts';
import { type FieldPath, type Json, type JsonObject, valueAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import { matchesSelector } from '../../../model/selector.ts';
import type { AdmissionRule, AdmissionWrite, ObserveContext } from '../../../planner/module.ts';
import type { Registration } from '../registration.ts';
import { type AdmittedWrite, Defaulter } from './defaulter.ts';
import { PatchBuilder } from './patch-builder.ts';

type Spec = Defaults['spec'];

/** What a Defaults does to a write, as far as that can be told without serving it. */
export interface Prediction extends Pick<AdmissionRule, 'digest' | 'kinds' | 'admit'> {
  defaulter: Defaulter;
  /** The request that the rule will get. Undefined if the object is not sent to it. */
  requestFor(write: AdmissionWrite): Promise<AdmittedWrite | undefined>;
}

const userInfo = { username: '(whoever applies it)' };

export function acceptedSpecOf({ declaration }: Registration, { accepted }: ObserveContext): Spec | undefined {
  return accepted.find(({ kind, metadata }) => kind === 'Defaults' && metadata.name === declaration.name)?.spec as Spec;
}

export function predictionOf(
  registration: Registration,
  context: ObserveContext,
  coversNamespace: (namespace: string) => Promise<boolean>,
): Prediction {
  const spec = registration.defaults as Spec;
  const acceptedSpec = context.isAccepted(registration.declaration) ? undefined : acceptedSpecOf(registration, context);
  // Who will apply the plan is not known yet.
  const compile = (one: Spec): Defaulter => new Defaulter({ ...one, trackAuthors: false });
  const [defaulter, former] = [compile(spec), acceptedSpec && compile(acceptedSpec)];

  const requestFor: Prediction['requestFor'] = async ({ sent, result, current, isSensitive }) => {
    const { namespace, name, labels } = result.metadata;
    // Which fields a pull request's conditions set would spell out a secret value.
    if (context.untrusted && isSensitive) return undefined;
    if (!matchesSelector(spec.objectSelector, labels) || (namespace && !(await coversNamespace(namespace))))
      return undefined;
    const request = { userInfo, namespace, name, operation: current ? 'UPDATE' : 'CREATE' } as const;
    const oldObject = current && copyOf(current);
    // The server's answer holds the work of the rule that is being replaced.
    const builder = new PatchBuilder(copyOf(result));
    for (const path of filledBy(former, { ...request, object: copyOf(sent), oldObject })) {
      const asSent = valueAt(sent, path);
      if (asSent !== undefined) restore(builder, path, asSent);
      else if (valueAt(builder.object, path) !== undefined && valueAt(current, path) === undefined)
        builder.remove(path);
    }
    return { ...request, object: builder.object, oldObject };
  };
  const admit: Prediction['admit'] = async (write) => {
    const request = await requestFor(write);
    const paths = request ? filledBy(defaulter, request) : [];
    if (!request || paths.length === 0) return undefined;
    const filled = paths.map((path) => ({ path, value: valueAt(request.object, path) ?? null }));
    return { object: request.object as unknown as KubeObject, filled };
  };
  return { digest: digestOf(spec), kinds: spec.kinds, defaulter, requestFor, admit };
}

/** Not inside a list item that the server's answer lacks. */
function restore(builder: PatchBuilder, path: FieldPath, value: Json): void {
  const item = path.slice(0, path.findLastIndex((part) => typeof part === 'number') + 1);
  if (valueAt(builder.object, item) !== undefined) builder.set(path, structuredClone(value));
}

const copyOf = (object: KubeObject): JsonObject => structuredClone(object) as unknown as JsonObject;

/** Changes the write's object in place. A rule that denies the write, or fails on it, changes nothing. */
function filledBy(defaulter: Defaulter | undefined, write: AdmittedWrite): FieldPath[] {
  try {
    const decision = defaulter?.decide(write);
    return decision && decision.denial === undefined ? decision.builder.changed : [];
  } catch {
    return [];
  }
}
