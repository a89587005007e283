import type { LiveReader } from '../kube/client.ts';
import { digestOf } from '../model/digest.ts';
import { isJsonObject, parseJson, stringifyJson } from '../model/json.ts';
import { describe } from '../model/object.ts';
import {
  type Accepted,
  type AcceptedDeclaration,
  declarationId,
  type Plan,
  type Step,
  withoutSecrets,
} from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';
import { namespaceUid } from '../planner/live/cluster-view.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { declarationChanges } from '../planner/units/declarations.ts';
import type { State } from '../state/state.ts';
import { StalePlan } from './run.ts';

/** The plan's JSON, which is also the saved plan. The checksum catches an edit; it is no signature. */
export function serializePlan(plan: Plan): string {
  const visible = withoutSecrets(plan);
  return `${stringifyJson({ ...visible, checksum: digestOf(visible) }, 2)}\n`;
}

export function parseSavedPlan(text: string, file: string): Plan {
  const remedy = 'Save one with "trimtab plan --out FILE".';
  let value: unknown;
  try {
    value = parseJson(text);
  } catch {
    throw new TrimtabError(`${file} is not a saved plan: it is not JSON, or it is cut short.`, remedy);
  }
  if (!isJsonObject(value) || value.kind !== 'Plan') throw new TrimtabError(`${file} is not a saved plan.`, remedy);
  if (value.formatVersion !== 1)
    throw new TrimtabError(`${file} has format ${value.formatVersion}, and this trimtab reads 1.`, 'Upgrade trimtab.');
  const { checksum, ...plan } = value;
  if (checksum !== digestOf(plan)) throw new TrimtabError(`${file} has been edited since it was saved.`, remedy);
  return plan as unknown as Plan;
}

export async function refuseOtherCluster({ cluster }: Plan, live: LiveReader): Promise<void> {
  const { landmark, server } = cluster;
  // One cluster can have several addresses, and one address can come to serve another cluster.
  if (landmark ? (await namespaceUid(live, landmark.namespace)) === landmark.uid : server === live.server) return;
  throw new TrimtabError(`The plan was made for another cluster, at ${server}.`, 'Check --context, or plan again.');
}

/** Fills in the steps that hold secret values from a fresh plan of the same repository, if they are still the same steps. */
export function withSecretsFrom(saved: Plan, fresh: Plan): Plan {
  if (saved.secretsBoundBy === 'commit' && (fresh.revision !== saved.revision || fresh.dirty)) {
    throw new StalePlan(
      `its secret values are those of the commit ${saved.revision}, and the files now differ from that`,
    );
  }
  const freshSteps = new Map(fresh.steps.map((step) => [step.id, step]));
  const steps = saved.steps.map((step) => {
    if (!step.sensitive) return step;
    const twin = freshSteps.get(step.id);
    const [was, is] = [step.precondition, twin?.precondition];
    const isSameTarget =
      was?.uid === is?.uid &&
      (was?.fingerprint ? was.fingerprint === is?.fingerprint : was?.resourceVersion === is?.resourceVersion);
    if (!twin || twin.digest !== step.digest || !isSameTarget) {
      throw new StalePlan(`${describe(step.target)} or its secret values have changed`);
    }
    return { ...step, operation: twin.operation, precondition: twin.precondition };
  });
  // The digest of a decrypted declaration is keyed, and before the first apply each plan has a key of its own.
  const rekeyed = (one: AcceptedDeclaration): AcceptedDeclaration =>
    (!one.value && fresh.candidate?.declarations.find((twin) => declarationId(twin) === declarationId(one))) || one;
  const candidate = saved.candidate && { ...saved.candidate, declarations: saved.candidate.declarations.map(rekeyed) };
  return { ...saved, steps, candidate: saved.secretsBoundBy === 'hmac' ? saved.candidate : candidate };
}

/**
 * In a plan that release 0.1.0 saved, a module's declarations change without steps. This adds them, so that each is
 * accepted only if none of its module's steps waits. A newer plan comes back as it is.
 */
export function withDeclarationSteps(saved: Plan, { accepted }: State, modules: ModuleEntry[]): Plan {
  const ids = new Set(saved.steps.map(({ id }) => id));
  const added = declarationChanges(accepted, saved.candidate as Accepted).flatMap(({ id, target, action }): Step[] => {
    const module = modules.find(({ kinds }) => kinds.includes(target.kind))?.name;
    const step = { id, action, target, module, needs: [], risks: [], heldBy: [], digest: '', diff: '' };
    return ids.has(id) ? [] : [{ ...step, cause: 'repository', operation: { type: 'accept' } }];
  });
  if (added.length === 0) return saved;
  const steps = saved.steps.map((step) => {
    const causedBy = added.filter(({ module }) => module === step.module).map(({ id }) => id);
    return step.cause === 'repository' && causedBy.length > 0 ? { ...step, causedBy } : step;
  });
  return { ...saved, steps: [...added, ...steps] };
}
