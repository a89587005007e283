import { qualifiedName } from '../model/declaration-names.ts';
import { groupBy } from '../model/group-by.ts';
import { parseJson } from '../model/json.ts';
import { describe, keyOf } from '../model/object.ts';
import { declarationId } from '../model/plan.ts';
import { formatPosition, invalid, type Problem } from '../model/problem.ts';
import type { DataFileOwner, Declaration, Manifest, Repository } from '../model/repository.ts';
import { checkDeclaration, checkInstallation, isApp, isDeclaration, isInstallation } from './declarations.ts';
import { metadataErrors } from './identity.ts';
import { holdsCiphertext, strayCiphertext } from './sops/ciphertext.ts';
import { problemOf } from './source-error.ts';

type Contents = Pick<Repository, 'declarations' | 'manifests'> & Partial<Pick<Repository, 'installation'>>;

/** Sorts the documents into the Installation, the other declarations and the manifests. */
export async function assemble(
  documents: Manifest[],
  problems: Problem[],
  modules: DataFileOwner[],
): Promise<Contents> {
  const contents: Contents = { declarations: [], manifests: [] };
  const seen = new Map<string, Manifest>();
  let firstInstallation: Manifest | undefined;
  for (const document of documents) {
    if (holdsCiphertext(document.json)) problems.push(problemOf(strayCiphertext(document.position)));
    if (`${document.name}${document.namespace}`.includes('${')) problems.push(...unsubstitutedNames(document));
    const declares = isDeclaration(document);
    if (declares && isInstallation(document)) {
      if (firstInstallation) return tooMany(firstInstallation, document, problems);
      firstInstallation = document;
      const checked = await checkInstallation(document);
      contents.installation = checked.declaration;
      problems.push(...(checked.problems ?? []));
      continue;
    }
    // Most declarations have no namespace, whatever Kustomize has written there.
    const isNamespaced =
      declares && modules.some(({ kinds, namespaced }) => namespaced && kinds.includes(document.kind));
    const name = isNamespaced ? qualifiedName(parseJson(document.json)) : document.name;
    // Which of two Apps may have an object depends on which has it now, so that is left to the planner.
    const key = declares ? `${document.kind} ${name}` : (document.app ? `${document.app} ` : '') + keyOf(document);
    const earlier = seen.get(key);
    if (earlier) problems.push(...duplicates(earlier, document));
    else seen.set(key, document);
    if (earlier && isApp(document)) continue;
    if (declares) await addDeclaration(document, contents.declarations, problems);
    else contents.manifests.push(document);
  }
  return { ...contents, declarations: withUniqueNames(contents.declarations) };
}

function withUniqueNames(declarations: Declaration[]): Declaration[] {
  const namesakes = groupBy(declarations, declarationId);
  return declarations.map((one) =>
    namesakes.get(declarationId(one))?.length === 1 ? one : { ...one, name: qualifiedName(one.value) },
  );
}

async function addDeclaration(document: Manifest, declarations: Declaration[], problems: Problem[]): Promise<void> {
  const checked = await checkDeclaration(document);
  if (checked.declaration) declarations.push(checked.declaration);
  else problems.push(...checked.problems);
}

/** Where two Apps declare one chart, both wait: either might take it from the other. */
function duplicates(earlier: Manifest, later: Manifest): Problem[] {
  const message = `${describe(later)} is declared twice; the first is at ${formatPosition(earlier.position)}.`;
  const problem = invalid(message, later.position, 'Remove or rename one.');
  if (isApp(later)) return [{ ...problem, app: earlier.app === later.app ? later.name : later.app }];
  return earlier.app && earlier.app !== later.app ? [problem, { ...problem, app: earlier.app }] : [problem];
}

function unsubstitutedNames({ json, locate }: Manifest): Problem[] {
  return metadataErrors(parseJson(json)).map(({ path, message, remedy }) => invalid(message, locate(path), remedy));
}

/** Replaces all other problems: the objects of two Installations would be reported as duplicates, hiding the cause. */
function tooMany(first: Manifest, second: Manifest, problems: Problem[]): Contents {
  const message = `There is more than one Installation: ${second.name}, and ${first.name} at ${formatPosition(first.position)}.`;
  problems.splice(
    0,
    problems.length,
    invalid(message, second.position, 'Name the folder of one, such as clusters/prod.'),
  );
  return { declarations: [], manifests: [] };
}
