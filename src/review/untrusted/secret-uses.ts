import { canonicalJson, isJsonObject, type Json, type JsonObject } from '../../model/json.ts';
import { isSecret, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import { ciphertextMark, ciphertexts } from '../../source/sops/ciphertext.ts';
import type { DecryptionGuard, Sealed } from '../../source/sops/sealed.ts';
import { SourceError } from '../../source/source-error.ts';
import { soundDocuments } from '../../source/yaml/parse.ts';

/** What the base branch does with encrypted values. A pull request may do the same, and little else. */
export class AllowedSecretUses {
  readonly #known = new Set<string>();

  learner(): DecryptionGuard {
    return new SecretUseTracker((use) => this.#known.add(use));
  }

  enforcer(): DecryptionGuard {
    return new SecretUseTracker((use, refusal) => {
      if (!this.#known.has(use)) throw refusal();
    });
  }
}

type OnUse = (use: string, refusal: () => SourceError) => void;
type Leaf = [path: string[], value: string];

const afterMerge = 'Make that change in a pull request of its own; after the merge, "trimtab status" shows its plan.';

/**
 * A decrypted value is masked wherever it lands, but some fields end up in errors, names or requests. So each stays at
 * the path for which sops encrypted it, or goes into a Secret's data; anything else needs a precedent.
 */
class SecretUseTracker implements DecryptionGuard {
  readonly #onUse: OnUse;
  /** The path of each ciphertext in its file. sops authenticates that path, and decrypts it at no other. */
  readonly #installations = new Map<string, string>();

  constructor(onUse: OnUse) {
    this.#onUse = onUse;
  }

  beforeDecrypt(sealed: Sealed): void {
    const { file, whole } = sealed;
    const { values, keyServices } = contentsOf(sealed);
    for (const service of keyServices) {
      const message = 'The file names a key service that the base branch does not use, so it is not decrypted.';
      this.#onUse(`key ${service}`, () => new SourceError(message, { file }, afterMerge));
    }
    for (const [path, value] of whole ? [[['file', file], whole] as Leaf] : values) {
      const installationRef = canonicalJson(path);
      const isPasted =
        value.match(ciphertexts)?.[0] !== value ||
        (this.#installations.get(value) ?? installationRef) !== installationRef;
      if (isPasted) this.#onUse(`paste ${installationRef} ${value}`, () => moved({ file }));
      else this.#installations.set(value, installationRef);
    }
  }

  permits(use: string): boolean {
    try {
      this.#onUse(use, () => new SourceError('It has no precedent.'));
      return true;
    } catch {
      return false;
    }
  }

  beforeReveal(built: JsonObject, position: Position): void {
    const object = built as KubeObject;
    for (const [path, value] of leavesOf(built).filter(holdsCiphertext)) {
      const isSecretData = isSecret(object) && (path[0] === 'data' || path[0] === 'stringData');
      if (isSecretData || this.#installations.get(value) === canonicalJson(path)) continue;
      // Named by their installations, the values may be rotated.
      const copied =
        this.#installations.get(value) ?? value.replace(ciphertexts, (one) => this.#installations.get(one) ?? one);
      this.#onUse(`copy ${canonicalJson([keyOf(refOf(object)), path, copied])}`, () => moved(position));
    }
  }
}

function moved(position: Position): SourceError {
  const message =
    "An encrypted value is copied to a new place outside a Secret's data, which is not planned before a merge.";
  return new SourceError(message, position, afterMerge);
}

const holdsCiphertext = ([, value]: Leaf): boolean => value.includes(ciphertextMark);

/** As in sops, the items of a list share one path. */
function leavesOf(value: Json | undefined, path: string[] = []): Leaf[] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, path));
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key]));
  return typeof value === 'string' ? [[path, value]] : [];
}

/** What sops keeps that sends no request anywhere. Every other setting says where our credentials would go. */
const harmless =
  /^((key_groups\.)?(age|pgp)\.|(lastmodified|mac|version|(un)?encrypted_(suffix|(comment_)?regex))$|[\w.]+\.(enc|created_at)$)/;

function contentsOf({ file, text, format }: Sealed): { values: Leaf[]; keyServices: string[] } {
  const { values, settings } =
    format === 'dotenv' || format === 'ini' ? flatContents(text) : nestedContents(text, file);
  const services = settings.filter(([path, value]) => value !== '' && !harmless.test(path.join('.')));
  return {
    values: values.filter(holdsCiphertext),
    keyServices: services.map(([path, value]) => `${path.at(-1)} ${value}`),
  };
}

function nestedContents(text: string, file: string): { values: Leaf[]; settings: Leaf[] } {
  const documents = soundDocuments(text, file);
  // sops might read the one that we do not.
  if (documents.some(({ repeatedKeys }) => repeatedKeys.length > 0)) {
    throw new SourceError('A key is written twice in an encrypted file.', { file }, 'Restore it from git.');
  }
  const leaves = documents.flatMap(({ value }) => leavesOf(value));
  const isSetting = ([path]: Leaf): boolean => /^sops$/iu.test(path[0] ?? '');
  return {
    values: leaves.filter((leaf) => !isSetting(leaf)),
    settings: leaves.filter(isSetting).map(([path, value]) => [path.slice(1), value]),
  };
}

/** Here sops writes a setting as `kms__list_0__map_arn=…`. */
function flatContents(text: string): { values: Leaf[]; settings: Leaf[] } {
  const lines = [...text.matchAll(/^([^=\n]*)=?([^\n]*)/gm)].map(([, name = '', value = '']) => ({ name, value }));
  return {
    values: lines.flatMap(({ name, value }): Leaf[] => (name.startsWith('#') ? [] : [[['variable', name], value]])),
    settings: lines
      .filter(({ name }) => /__(list|map)_/.test(name))
      .map(({ name, value }) => [
        name
          .trim()
          .replace(/^sops_|__list_\d+/g, '')
          .split('__map_'),
        value.trim() || name,
      ]),
  };
}
