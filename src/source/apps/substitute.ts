import {
  canonicalJson,
  type FieldPath,
  formatPath,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
} from '../../model/json.ts';
import { describe, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Notice } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { differingFields } from '../../model/secret-fields.ts';
import type { Documents } from '../documents.ts';
import { kindErrors, metadataErrors } from '../identity.ts';
import { formatBytes, limits } from '../limits.ts';
import { hidesIdentity } from '../sops/ciphertext.ts';
import type { DecryptionGuard } from '../sops/sealed.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { envsubst, type Lookup } from './envsubst.ts';
import { substituteScalar } from './scalar.ts';
import type { Variable, Variables } from './variables.ts';

const switches = ['kustomize.toolkit.fluxcd.io/substitute', 'trimtab.dev/substitute'];
/** Valid as base64 and as a name. */
const standIn = 'withheld';
/** Takes the place of each string that holds a secret value. It looks like a ciphertext, which no name may hold. */
const secretMark = 'ENC[';

/** A document that fails is left out, and has a problem. */
export function substitute(manifests: Manifest[], variables: Variables, guard?: DecryptionGuard): Documents {
  const result: Documents = { manifests: [], problems: [], notices: [] };
  const inserted = { bytes: 0 };
  for (const manifest of manifests) {
    if (inserted.bytes > limits.expandedBytes) break;
    try {
      const changes = /\$[{$]/.test(manifest.json);
      result.manifests.push(
        changes ? substituteIn(manifest, variables, guard, { notices: result.notices, inserted }) : manifest,
      );
    } catch (error) {
      result.problems.push(problemOf(error, manifest.position));
    }
  }
  return result;
}

function substituteIn(
  manifest: Manifest,
  variables: Variables,
  guard: DecryptionGuard | undefined,
  { notices, inserted }: { notices: Notice[]; inserted: { bytes: number } },
): Manifest {
  const written = parseJson<KubeObject>(manifest.json);
  const { labels, annotations } = written.metadata;
  if (switches.some((key) => [labels?.[key], annotations?.[key]].includes('disabled'))) return manifest;

  const unset = new Set<string>();
  let isWithheld = false;
  /** The value, and the same with the mark wherever it is secret. */
  const scalar = (text: string, path: FieldPath): [Json, Json] => {
    if (!/\$[{$]/.test(text)) return [text, text];
    const read: Variable[] = [];
    const lookUp =
      (mayReveal: boolean): Lookup =>
      (name, hasDefault) => {
        const variable = variables.values.get(name);
        if (variable) read.push(variable);
        else if (!hasDefault && variables.isPartial) return undefined;
        else if (!hasDefault) unset.add(name);
        return variable?.secret && !mayReveal ? standIn : (variable?.value ?? '');
      };
    const expand = (mayReveal: boolean): Json =>
      substituteScalar(text, lookUp(mayReveal), typeof path.at(-1) === 'number');
    try {
      // An error, or the mere outcome of an expression, could tell a pull request's author about the value.
      if (guard) envsubst(text, lookUp(false));
      const use = (): string =>
        canonicalJson([
          keyOf(manifest),
          path.filter((part) => typeof part === 'string'),
          text,
          read.map(({ secret, value }) => secret ?? value),
        ]);
      const mayReveal = !guard || !read.some(({ secret }) => secret) || guard.permits(`substitute ${use()}`);
      isWithheld ||= !mayReveal;
      const value = expand(mayReveal);
      const isSecret = read.some(({ secret }) => secret);
      // Reaching the limit would tell a pull request's author how long a secret value is.
      if (!(guard && mayReveal && isSecret))
        inserted.bytes += (typeof value === 'string' ? value : canonicalJson(value)).length;
      if (inserted.bytes > limits.expandedBytes) {
        const message = `The App's strings with variables are past the limit of ${formatBytes(limits.expandedBytes)}.`;
        throw new SourceError(message, undefined, 'Split the App.');
      }
      return [value, isSecret ? secretMark : value];
    } catch (error) {
      const { message, remedy } = problemOf(error);
      throw new SourceError(`${describe(manifest)}, ${formatPath(path)}: ${message}`, manifest.locate(path), remedy);
    }
  };
  const visit = (value: Json, path: FieldPath): [Json, Json] => {
    if (typeof value === 'string') return scalar(value, path);
    if (Array.isArray(value)) {
      const items = value.map((item, index) => visit(item, [...path, index]));
      return [items.map(([real]) => real), items.map(([, marked]) => marked)];
    }
    if (!isJsonObject(value)) return [value, value];
    const fields = Object.entries(value).map(
      ([key, field]) => [scalar(key, [...path, key]), visit(field as Json, [...path, key])] as const,
    );
    const side = (index: 0 | 1): Json =>
      Object.fromEntries(fields.map(([key, field]) => [String(key[index]), field[index]]));
    return [side(0), side(1)];
  };

  const [object, marked] = visit(written as Json, []) as [JsonObject, JsonObject];
  if (hidesIdentity(marked)) {
    const message = `${describe(manifest)}: a Secret's value is substituted into its name, where every plan would show it.`;
    throw new SourceError(message, manifest.locate(['metadata', 'name']), 'Take that variable from a ConfigMap.');
  }
  const secretFields = differingFields(object, marked);
  const [flaw] = [...kindErrors(object), ...metadataErrors(object)];
  if (flaw) {
    // The path may hold a substituted key.
    const message = secretFields.length > 0 ? 'its metadata is not valid.' : flaw.message;
    throw new SourceError(
      `${describe(manifest)}: after substitution, ${message}`,
      manifest.locate(flaw.path),
      'As in Flux, a value that looks like a number becomes one: put quotes into the value itself.',
    );
  }
  const say = (message: string): unknown =>
    notices.push({ message: `${describe(manifest)}: ${message}`, position: manifest.position });
  // The names in a decrypted text are secret too.
  if (unset.size > 0)
    say(
      `${manifest.sensitive ? 'a variable' : [...unset].join(', ')} is not set, and becomes empty. To keep "\${" as text, write "$\${".`,
    );
  if (isWithheld)
    say(
      'it uses a secret variable in a new place. A pull request is planned with a placeholder there, so the step may differ after the merge.',
    );
  const substituted = { ...manifest, ...refOf(object as KubeObject), json: canonicalJson(object) };
  return secretFields.length === 0 || manifest.sensitive
    ? substituted
    : { ...substituted, sensitive: true, secretFields };
}
