import { randomBytes } from 'node:crypto';
import type { LiveReader } from '../../../kube/client.ts';
import { digestOf } from '../../../model/digest.ts';
import { describe } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { type ConfigDocument, type Entries, readMark, writeMark } from '../config/document.ts';
import { configObjectOf, documentOf, editConfig, type Level } from '../config/store.ts';
import { contentsOf, type DataObject } from '../ecosystem.ts';
import { type DoguRef, marks, refTo } from '../names.ts';
import type { TaskContext } from './run.ts';

/** Written only where the key is absent, and then anybody's to change. */
export type Seeds = {
  defaults?: Record<string, string>;
  /** Generated when the task runs. One that leaves the declaration stays. */
  passwords?: string[];
};

export type ConfigureWork = Seeds & {
  do: 'configure';
  level: Level;
  /** Secret values are read when the task runs, so no plan holds one. */
  declared: Record<string, string | { secretRef: { name: string; key: string } }>;
  /** Makes the step's digest cover those values. */
  valuesDigest?: string;
};

/** Written with the values, so that a key which leaves the declaration is known to be ours to remove. */
export type Ownership = { keys: string[]; declared: string; generated?: string[] };

/** Gives the keys that hold a generated password afterwards. */
export function applyDeclared(
  document: ConfigDocument,
  { keys = [], generated = [] }: Partial<Ownership>,
  values: Entries,
  { defaults = {}, passwords = [] }: Seeds,
  generate: () => string,
): string[] {
  const present = document.entries();
  const leaving = keys.filter((key) => !values.has(key) && present.has(key) && !passwords.includes(key));
  const isAbsent = (key: string): boolean => !present.has(key) || leaving.includes(key);
  for (const key of leaving) document.delete(key);
  for (const [key, value] of values) if (present.get(key) !== value) document.set(key, value);
  for (const [key, value] of Object.entries(defaults)) if (isAbsent(key)) document.set(key, value);
  const made = passwords.filter(isAbsent);
  for (const key of made) document.set(key, generate());
  return [...new Set([...generated.filter((key) => !values.has(key)), ...made])];
}

/** 144 random bits, between characters that satisfy the default password policy and mean nothing to a shell. */
function generatePassword(): string {
  return `Ces-${randomBytes(18).toString('base64url')}-1`;
}

export async function configure(work: ConfigureWork, { client, dogu }: TaskContext): Promise<void> {
  const { level, declared } = work;
  const resolving = Object.entries(declared).map(async ([key, value]): Promise<[string, string]> => {
    if (typeof value === 'string') return [key, value];
    const secret = refTo('secret', dogu.namespace, value.secretRef.name);
    const text = contentsOf(await client.get<DataObject>(secret)).get(value.secretRef.key);
    if (text === undefined) throw new TrimtabError(`${describe(secret)} has no key "${value.secretRef.key}".`);
    return [key, text];
  });
  const values = new Map(await Promise.all(resolving));
  await editConfig(client, dogu, level, (document, metadata) => {
    const owned = readMark<Ownership>(metadata, marks.ownedKeys);
    const generated = applyDeclared(document, owned, values, work, generatePassword);
    writeMark(metadata, marks.ownedKeys, {
      keys: [...values.keys()].sort(),
      declared: digestOf(declared),
      generated: generated.length > 0 ? generated : undefined,
    });
  });
}

/** Says which of the values that a saved plan showed has changed since. */
export async function staleConfig(
  live: LiveReader,
  dogu: DoguRef,
  level: Level,
  seen: Record<string, string | null>,
): Promise<string | undefined> {
  const entries = documentOf(await live.get<DataObject>(configObjectOf(dogu, level))).entries();
  const key = Object.keys(seen).find((candidate) => (entries.get(candidate) ?? null) !== seen[candidate]);
  return key && `${key} has changed`;
}
