export type ScalarValue = null | boolean | number | bigint | string;

const spellings = (value: ScalarValue, words: string): [string, ScalarValue][] =>
  words.split(' ').map((word) => [word, value]);

const words = new Map([
  ...spellings(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spellings(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spellings(null, ' ~ null Null NULL'),
  ...spellings(Number.NaN, '.nan .NaN .NAN'),
  ...spellings(Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spellings(Number.NEGATIVE_INFINITY, '-.inf -.Inf -.INF'),
]);

const integer = /^([-+]?)(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|[1-9][0-9]*|0)$/i;
const float = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?$/i;

/**
 * What an unquoted scalar means to kubectl. That is YAML 1.1 without its dates and base-60 numbers, and with
 * Go's integer literals.
 */
export function resolvePlain(text: string): ScalarValue {
  const word = text.length <= 5 ? words.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.0-9]/.test(text)) return text;
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  return integerOf(digits) ?? (float.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text);
}

function integerOf(digits: string): number | bigint | undefined {
  const [, sign, literal] = integer.exec(digits) ?? [];
  if (literal === undefined) return undefined;
  const magnitude = BigInt(literal.replace(/^0(?=\d)/, '0o'));
  const value = sign === '-' ? -magnitude : magnitude;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  if (BigInt.asIntN(64, value) === value) return value;
  // Go reads an unsigned 64-bit integer too, and Kubernetes then holds it as a float.
  return !sign && BigInt.asUintN(64, value) === value ? Number(value) : undefined;
}

/** A key that is no string, as kubectl spells it in JSON: `on` is "true", and `0x10` is "16". */
export function spellKey(key: Exclude<ScalarValue, null>, source: string): string {
  if (typeof key !== 'number' || integerOf(source.replaceAll('_', '')) !== undefined) return String(key);
  const single = Math.fround(key);
  if (Object.is(single, -0)) return '-0';
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : `${single < 0 ? '-' : ''}.inf`;
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  const exponent = Number(shortest.toExponential().split('e')[1]);
  return exponent >= -4 && exponent < 6 ? String(shortest) : shortest.toExponential().replace(/([-+])(\d)$/, '$10$2');
}
