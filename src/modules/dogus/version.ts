import { TrimtabError } from '../../model/problem.ts';

/** Major, minor, patch, nano and the number after the dash. This is not semver: `1.2-1` is newer than `1.2`. */
type Version = [number, number, number, number, number];

const grammar = /^(\d+(?:\.\d+)*)(?:-(\d+))?$/;
const constraintGrammar = /^(==|<=|>=|=|<|>)?\s*(.*)$/s;

export function isVersion(text: string): boolean {
  return grammar.test(text);
}

function parseVersion(text: string): Version {
  const [, numbers, extra = 0] = text.match(grammar) ?? [];
  if (!numbers) throw new TrimtabError(`"${text}" is not a dogu version.`, 'Write it like 14.17-5.');
  const [major = 0, minor = 0, patch = 0, nano = 0] = numbers.split('.').map(Number);
  return [major, minor, patch, nano, Number(extra)];
}

/** Negative when `left` is older. */
export function compareVersions(left: string, right: string): number {
  const others = parseVersion(right);
  const differences = parseVersion(left).map((part, index) => part - (others[index] ?? 0));
  return Math.sign(differences.find((difference) => difference !== 0) ?? 0);
}

export function changesMajor(from: string, to: string): boolean {
  return parseVersion(from)[0] !== parseVersion(to)[0];
}

function splitConstraint(constraint: string): { operator: string; bound: string } {
  const [, operator = '=', bound = ''] = constraint.match(constraintGrammar) ?? [];
  return { operator, bound };
}

export function isConstraint(text: string): boolean {
  return text === '' || isVersion(splitConstraint(text).bound);
}

/** A constraint is one comparison, or empty for any version. There are no ranges. */
export function satisfies(version: string, constraint: string): boolean {
  if (constraint === '') return true;
  const { operator, bound } = splitConstraint(constraint);
  const order = compareVersions(version, bound);
  return operator.includes(order === 0 ? '=' : order < 0 ? '<' : '>');
}
