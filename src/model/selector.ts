export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** An empty or absent selector matches everything, as it does for webhooks. */
export function matchesSelector(selector: LabelSelector | undefined, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector ?? {};
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const present = Object.hasOwn(labels, key);
      const found = values && /In$/.test(operator) ? present && values.includes(labels[key] as string) : present;
      return operator === 'In' || operator === 'Exists' ? found : !found;
    })
  );
}
