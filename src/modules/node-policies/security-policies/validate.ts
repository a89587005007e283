import type { SecurityPolicy as Document } from '../../../generated/security-policy.ts';
import type { FieldPath } from '../../../model/json.ts';
import { invalid, type Problem } from '../../../model/problem.ts';
import type { Declaration } from '../../../model/repository.ts';
import { type MatchField, matchFields, parseValue } from './match.ts';

type Rule = NonNullable<Document['spec']['rules']>[number];
type Fault = [path: FieldPath, message: string, remedy: string];

const addresses = 'an address or a CIDR range, such as 192.0.2.0/24 or 2001:db8::/32';
const ports = 'a port up to 65535, or an ascending range such as 7000-8000';
const forms: Record<MatchField | 'userDefinedFields', string> = {
  srcIpRanges: addresses,
  destIpRanges: addresses,
  ipProtocols: 'tcp, udp, icmp, esp, ah, ipip, sctp, or a number up to 255',
  srcPorts: ports,
  destPorts: ports,
  srcRegionCodes: 'a country code in capitals, such as DE',
  srcAsns: 'a number',
  userDefinedFields: 'a number of up to 32 bits, or an ascending range such as 0x400-0x7ff',
};

export function validateSecurityPolicy({ value, locate }: Declaration): Problem[] {
  const { rules = [], userDefinedFields = [] } = value.spec as Document['spec'];
  const names = userDefinedFields.map(({ name }) => name);
  const faults: Fault[] = [
    ...repeats(rules.map(({ priority }) => priority)).map(
      ([index, priority]): Fault => [
        ['rules', index, 'priority'],
        `Two rules have priority ${priority}.`,
        'Renumber one.',
      ],
    ),
    ...repeats(names).map(
      ([index, name]): Fault => [['userDefinedFields', index, 'name'], `Two fields are named ${name}.`, 'Rename one.'],
    ),
    ...rules.flatMap(({ match }, index) => checkMatch(match, ['rules', index, 'match'], names)),
  ];
  return faults.map(([path, message, remedy]) => invalid(message, locate(['spec', ...path]), remedy));
}

function repeats<T>(values: T[]): [number, T][] {
  return [...values.entries()].filter(([index, value]) => values.indexOf(value) < index);
}

function checkMatch(match: Rule['match'], path: FieldPath, defined: string[]): Fault[] {
  const checkValues = (field: keyof typeof forms, values: (string | number)[], at: FieldPath): Fault[] =>
    [...values.entries()]
      .filter(([, value]) => value !== '*' && !parseValue(field, value))
      .map(([index, value]) => [[...at, index], `"${value}" is no value for ${field}.`, `Write ${forms[field]}.`]);

  const faults = matchFields.flatMap((field) => checkValues(field, match[field] ?? [], [...path, field]));
  const own = match.userDefinedFields ?? [];
  for (const [index, { name, values }] of own.entries()) {
    const at = [...path, 'userDefinedFields', index];
    if (!defined.includes(name)) {
      faults.push([[...at, 'name'], `The policy defines no field ${name}.`, 'Add it to spec.userDefinedFields.']);
    } else if (own.findIndex((other) => other.name === name) < index) {
      faults.push([[...at, 'name'], `The rule names ${name} twice.`, 'List all its values in one entry.']);
    }
    faults.push(...checkValues('userDefinedFields', values, [...at, 'values']));
  }
  return faults;
}
