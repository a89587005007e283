import { selectorOf } from '../../../model/patch-target.ts';
import { invalid, messageOf, type Problem, type TrimtabError } from '../../../model/problem.ts';
import { problemOf } from '../../../source/source-error.ts';
import { checkIgnorable } from '../../../ssa/ignored-fields.ts';
import type { Release } from '../release.ts';
import { patchesOf } from './patches.ts';

/** What is wrong with `patches` and `ignore`, whatever the chart renders. */
export function checkOutputRules(release: Release): Problem[] {
  const { spec, declaration } = release;
  const problems: Problem[] = [];
  try {
    patchesOf(release);
  } catch (error) {
    problems.push(problemOf(error));
  }
  for (const [index, { target, fields }] of (spec.ignore ?? []).entries()) {
    try {
      selectorOf(target);
      fields.forEach(checkIgnorable);
    } catch (error) {
      const position = declaration.locate(['spec', 'ignore', index]);
      problems.push(invalid(`ignore[${index}]: ${messageOf(error)}`, position, (error as TrimtabError).remedy));
    }
  }
  return problems;
}
