// Fills each `<!-- reference: schemas/FILE.json -->` block in docs/ with the table of that schema's fields.
// A `<!-- fields: KIND -->` block gets the table of one of Flux's or Argo CD's kinds.
// With --check it writes nothing, and fails if a page is out of date.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fieldTable } from './field-tables.ts';

interface Schema {
  description?: string;
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  pattern?: string;
  minimum?: number;
  maximum?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: boolean | Schema;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
}

const block = /(<!-- reference: (schemas\/[\w-]+\.json) -->)[\s\S]*?(<!-- \/reference -->)/g;
const fieldsBlock = /(<!-- fields: (\w+) -->)[\s\S]*?(<!-- \/fields -->)/g;
/** The same in every declaration, and described once in repository.md. */
const common = new Set(['apiVersion', 'kind', 'metadata.namespace', 'metadata.labels', 'metadata.annotations']);

const code = (value: unknown): string => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;
const valuesOf = ({ additionalProperties: values }: Schema): Schema | undefined =>
  typeof values === 'object' ? values : undefined;

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.const !== undefined) return code(schema.const);
  const types = schema.type
    ? [schema.type].flat().map((type) => nameOf(type, schema))
    : (schema.anyOf ?? schema.oneOf)?.map(typeOf);
  return types?.join(' or ') ?? 'any';
}

function nameOf(type: string, schema: Schema): string {
  const { items, pattern, minimum, maximum } = schema;
  const inner = type === 'array' ? items : type === 'object' ? valuesOf(schema) : undefined;
  if (inner) return `${type === 'array' ? 'list' : 'map'} of ${typeOf(inner)}`;
  if (type === 'string' && pattern?.includes('(ms|s|m|h')) return 'duration';
  return minimum !== undefined && maximum !== undefined
    ? `${type}, ${minimum} to ${maximum}`
    : type.replace('array', 'list');
}

function rowsBelow(schema: Schema, path: string): string[] {
  const values = valuesOf(schema);
  const rows = Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const fieldPath = path ? `${path}.${name}` : name;
    if (common.has(fieldPath)) return [];
    const byDefault = field.default === undefined ? '' : code(field.default);
    const cells = [
      code(fieldPath),
      typeOf(field),
      schema.required?.includes(name) ? 'required' : byDefault,
      field.description ?? '',
    ];
    const row = `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
    return [...(path ? [row] : []), ...rowsBelow(field, fieldPath)];
  });
  return [
    ...rows,
    ...(schema.items ? rowsBelow(schema.items, `${path}[]`) : []),
    ...(values ? rowsBelow(values, `${path}.KEY`) : []),
    ...(schema.anyOf ?? schema.oneOf ?? []).flatMap((form) => rowsBelow(form, path)),
  ];
}

function tableOf(file: string): string {
  const rows = rowsBelow(JSON.parse(readFileSync(file, 'utf8')), '');
  return ['| Field | Type | Default | Meaning |', '|---|---|---|---|', ...new Set(rows)].join('\n');
}

for (const page of readdirSync('docs').filter((name) => name.endsWith('.md'))) {
  const before = readFileSync(`docs/${page}`, 'utf8');
  const after = before
    .replace(block, (_, opening, file, closing) => `${opening}\n\n${tableOf(file)}\n\n${closing}`)
    .replace(fieldsBlock, (_, opening, kind, closing) => `${opening}\n\n${fieldTable(kind)}\n\n${closing}`);
  if (after === before) continue;
  if (!process.argv.includes('--check')) writeFileSync(`docs/${page}`, after);
  else {
    console.error(`docs/${page} is out of date: run "npx tsx scripts/reference-tables.ts".`);
    process.exitCode = 1;
  }
}
