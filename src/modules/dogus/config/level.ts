import { digestOf } from '../../../model/digest.ts';
import { describe, keyOf } from '../../../model/object.ts';
import type { Cause, Need, Risk } from '../../../model/plan.ts';
import { marks } from '../names.ts';
import { type DeclaredNamespace, isAccepted, manifestAt, mayShowLive, sourceOf } from '../namespace.ts';
import type { Steps } from '../steps.ts';
import { applyDeclared, type ConfigureWork, type Ownership, type Seeds } from '../tasks/configure.ts';
import { ConfigDocument, configFile, type Entries, producerOf, readMark } from './document.ts';
import { configObjectOf, documentOf, type Level } from './store.ts';

/** One of the three kinds of configuration, as it will be once `needs` have run. */
export interface Configuration {
  entries: Entries;
  /** Changes when a value does. Accounts and generated passwords are left out, as their values are not known yet. */
  digest?: string;
  needs: Need[];
  /** The keys that the plan changes. */
  changed: string[];
  /** The commit causes the change, as opposed to drift or a rotated source. */
  byRepository: boolean;
}

/** A level as it is. One that a manifest declares is as the manifest has it, and is never edited. */
export interface Stored {
  level: Level;
  document: ConfigDocument;
  owned: Partial<Ownership>;
  exists: boolean;
  manifest?: { sensitive: boolean; needs: Need[] };
}

export interface DesiredConfig extends Seeds {
  declared: ConfigureWork['declared'];
  values: Entries;
  /** What the digest takes in place of a value. */
  standIns?: Entries;
  /** For sources that the plan is about to change. */
  needs?: Need[];
  /** Whether the commit changes those. By default it does. */
  byRepository?: boolean;
  risks?: Risk[];
}

const generatedWord = '(generated)';

export function readLevel(ns: DeclaredNamespace, steps: Steps, level: Level): Stored {
  const target = configObjectOf(steps.dogu, level);
  const manifest = manifestAt(ns.context, keyOf(target)) && sourceOf(ns, 'configMap', target.name);
  if (manifest) {
    const document = new ConfigDocument(manifest.contents.get(configFile), describe(target));
    return { level, document, owned: {}, exists: true, manifest };
  }
  const live = ns.live[level === 'sensitive' ? 'secret' : 'configMap'].get(target.name);
  const owned = live ? readMark<Ownership>(live.metadata, marks.ownedKeys) : {};
  return { level, document: documentOf(live), owned, exists: live !== undefined };
}

/** The entries that the declaration alone would leave. */
export function withDeclared({ document, owned }: Stored, values: Entries): Map<string, string> {
  return new Map([...[...document.entries()].filter(([key]) => !owned.keys?.includes(key)), ...values]);
}

function digestFor({ context }: DeclaredNamespace, entries: Entries, sensitive: boolean): string | undefined {
  const values = [...entries].filter(([key]) => !producerOf(key));
  return values.length === 0 ? undefined : (sensitive ? context.keyedDigest : digestOf)(Object.fromEntries(values));
}

export function planLevel(ns: DeclaredNamespace, steps: Steps, stored: Stored, desired: DesiredConfig): Configuration {
  const { level, document, owned, exists, manifest } = stored;
  const { declared, values, defaults, passwords, standIns = [], needs = [] } = desired;
  const before = document.entries();
  if (manifest) {
    const digest = digestFor(ns, before, manifest.sensitive);
    return { entries: before, digest, needs: manifest.needs, changed: [], byRepository: manifest.needs.length > 0 };
  }

  const isSensitive = level === 'sensitive';
  const generated = applyDeclared(document, owned, values, desired, () => generatedWord);
  const entries = document.entries();
  const changed = [...new Set([...before.keys(), ...entries.keys()])]
    .filter((key) => before.get(key) !== entries.get(key))
    .sort();

  const isNew = (owned.declared ?? digestOf({})) !== digestOf(declared);
  // The operator makes the empty ones itself.
  const mustCreate = !exists && ns.driver === 'builtin';
  const byRepository = isNew || (desired.byRepository ?? needs.length > 0) || !isAccepted(ns);
  const known = new Map([...[...entries].filter(([key]) => !generated.includes(key)), ...standIns]);
  const result = { entries, digest: digestFor(ns, known, isSensitive), changed };
  if (changed.length === 0 && !isNew && !mustCreate) return { ...result, needs: [], byRepository: false };

  const show = (side: Entries, mask: string | false): Record<string, string | undefined> =>
    Object.fromEntries(changed.map((key) => [key, mask && side.has(key) ? mask : side.get(key)]));
  const hidesLive = isSensitive || !mayShowLive(ns, level === 'global' ? undefined : steps.dogu.name);
  const overTime: Cause = isSensitive || needs.length > 0 ? 'upkeep' : 'drift';
  const work: ConfigureWork = {
    do: 'configure',
    level,
    declared,
    defaults,
    passwords,
    valuesDigest: isSensitive ? digestFor(ns, values, true) : undefined,
  };
  const made = changed.filter((key) => generated.includes(key));
  const copied = Object.entries(isSensitive ? {} : declared).flatMap(([key, source]) =>
    typeof source !== 'string' && changed.includes(key) ? [[key, `(from Secret ${source.secretRef.name})`]] : [],
  );
  const seeded = changed.filter((key) => defaults && Object.hasOwn(defaults, key));
  const summaries = [
    ...made.map((key) => `generate ${key}, and keep it in the key ${configFile} of this Secret`),
    ...(seeded.length > 0 ? [`with defaults for ${seeded.join(', ')}`] : []),
  ];
  const written = steps.task(`${level}-config`, work, {
    action: exists ? 'update' : 'create',
    target: configObjectOf(steps.dogu, level),
    summary: summaries.join('; ') || undefined,
    before: exists ? show(before, hidesLive && '(not shown)') : undefined,
    after: {
      ...show(entries, isSensitive && '(sensitive)'),
      ...Object.fromEntries(copied),
      ...Object.fromEntries(made.map((key) => [key, generatedWord])),
    },
    observed: hidesLive ? undefined : Object.fromEntries(changed.map((key) => [key, before.get(key) ?? null])),
    risks: desired.risks,
    cause: byRepository || !exists ? 'repository' : overTime,
    needs,
  });
  return { ...result, needs: [written], byRepository };
}
