import { isJsonObject, valueAt } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import { containersOf } from '../model/pod-spec.ts';
import { TrimtabError } from '../model/problem.ts';

// Common mistakes for which the server's own errors name no field.

export function checkBase64({ data }: KubeObject): void {
  for (const [key, value] of Object.entries(isJsonObject(data) ? data : {})) {
    const text = typeof value === 'string' ? value.replace(/[\r\n]/g, '') : '';
    if (text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text)) continue;
    throw new TrimtabError(`the value of data.${key} is not base64.`, 'Encode it, or move it to stringData.');
  }
}

export function checkQuantities(object: KubeObject): void {
  const holders = [...containersOf(object), object.spec].flatMap((holder) =>
    ['requests', 'limits'].map((part) => valueAt(holder, ['resources', part])),
  );
  for (const [name, value] of holders.filter(isJsonObject).flatMap(Object.entries)) {
    if (typeof value !== 'string' || /^\s*[+-]?[\d.]+([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?\s*$/.test(value)) continue;
    throw new TrimtabError(`an amount of ${name} is not a quantity.`, 'Write it like 500m, 256Mi or 1G.');
  }
}
