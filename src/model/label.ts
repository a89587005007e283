const name = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
const dnsLabel = '[a-z0-9]([-a-z0-9]{0,251}[a-z0-9])?';
const key = new RegExp(`^((?=.{1,253}/)${dnsLabel}(\\.${dnsLabel})*/)?${name}$`);
const value = new RegExp(`^(${name})?$`);

export const labelSpelling = 'Use up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end.';

export function isLabelKey(text: string): boolean {
  return key.test(text);
}

export function isLabelValue(text: string): boolean {
  return value.test(text);
}
