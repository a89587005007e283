import { parseJson, stringifyJson, valueAt } from '../../model/json.ts';
import { isSecret } from '../../model/object.ts';
import { type Entry, parseFile } from '../parsed-file.ts';
import { ciphertexts } from '../sops/ciphertext.ts';
import { mentionsSecret } from './failure.ts';
import type { Job } from './job.ts';
import { stagedName } from './kustomization.ts';
import type { Stage } from './stage.ts';

/** A Secret with a value in the clear. Kustomize sees only the ciphertext of what SOPS has encrypted. */
export function isPlainSecret(entry: Entry): boolean {
  if (!isSecret(entry)) return false;
  const secret = parseJson(entry.json);
  const values = ['data', 'stringData'].flatMap((field) => Object.values(valueAt(secret, [field]) ?? {}));
  return (
    entry.json.includes('last-applied-configuration') ||
    values.some((value) => typeof value !== 'string' || value.replace(ciphertexts, '') !== '')
  );
}

/** A Secret that the build drops may still have given its values to another object. */
export async function readsPlainSecrets({ kustomizations, inputs }: Job, { files }: Stage): Promise<boolean> {
  if (kustomizations.some(({ content }) => /secretGenerator/i.test(stringifyJson(content)))) return true;
  for (const input of inputs) {
    if (input.role !== 'resource' || !mentionsSecret(input.bytes)) continue;
    const { entries, confidential, problems } = await parseFile(String(files.get(stagedName(input))), input.file);
    if (problems.length > 0 || entries.some(isPlainSecret) || (confidential && !entries.some(isSecret))) return true;
  }
  return false;
}
