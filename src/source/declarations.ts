import type { Installation } from '../generated/installation.ts';
import { validators } from '../generated/validators.ts';
import { parseJson } from '../model/json.ts';
import { declarationApiVersion } from '../model/names.ts';
import type { KindRef, KubeObject } from '../model/object.ts';
import { invalid, type Problem } from '../model/problem.ts';
import type { Declaration, Manifest } from '../model/repository.ts';
import { checkSettings } from '../model/settings.ts';
import { didYouMean } from '../model/suggestion.ts';
import { visible } from './identity.ts';
import { schemaErrors } from './schema-errors.ts';

export type Checked<Value = KubeObject> =
  { declaration: Declaration<Value>; problems?: undefined } | { declaration?: undefined; problems: Problem[] };

/** It includes near misses, which would otherwise be sent to the cluster as manifests. */
export function isDeclaration({ apiVersion, kind }: KindRef): boolean {
  if (/^\s*trimtab\.dev(\/|$)/i.test(apiVersion)) return true;
  return validators.has(kind) && (apiVersion === 'v1' || didYouMean(apiVersion, [declarationApiVersion]) !== undefined);
}

export function isInstallation(ref: KindRef): boolean {
  return ref.kind === 'Installation' && isDeclaration(ref);
}

export function isApp(ref: KindRef): boolean {
  return ref.kind === 'App' && isDeclaration(ref);
}

export async function checkDeclaration(manifest: Manifest): Promise<Checked> {
  const { kind, name, json, position, locate, sensitive, secretFields, overlays, app } = manifest;
  const validate = await validators.get(kind)?.();
  if (!validate) {
    const remedy = didYouMean(kind, validators.keys()) ?? `The kinds are ${[...validators.keys()].join(', ')}.`;
    return { problems: [invalid(`${declarationApiVersion} has no kind ${visible(kind)}.`, locate(['kind']), remedy)] };
  }
  const value = parseJson<KubeObject>(json);
  if (validate(value))
    return { declaration: { kind, name, value, position, locate, sensitive, secretFields, overlays, app } };
  const fieldErrors = schemaErrors(validate.errors ?? [], value, !sensitive);
  return {
    problems: fieldErrors.map(({ path, message, remedy }) => ({
      ...invalid(`${kind} ${name}: ${message}`, locate(path), remedy),
      // A faulty App stops only itself, and not whatever declares it.
      ...(kind === 'App' && { app: name }),
    })),
  };
}

export async function checkInstallation(manifest: Manifest): Promise<Checked<Installation>> {
  if (manifest.sensitive) {
    const message = 'An Installation cannot be encrypted: its settings are shown in plans and kept in the cluster.';
    return { problems: [invalid(message, manifest.position, 'Move it to a file of its own.')] };
  }
  const checked = (await checkDeclaration(manifest)) as Checked<unknown> as Checked<Installation>;
  const problems = checked.problems ?? checkSettings(checked.declaration);
  return problems.length > 0 ? { problems } : checked;
}
