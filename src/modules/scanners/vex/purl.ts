/** A package URL, decoded. `name` includes its type and namespace. */
export interface Purl {
  name: string;
  version?: string;
  qualifiers: Record<string, string | undefined>;
}

export function parsePurl(text: string): Purl | undefined {
  const [, name, version, query = '', subpath] =
    text.match(/^pkg:([^/]+\/.+?)(?:@([^/?#@]+))?(?:\?([^#]*))?(?:#(.*))?$/) ?? [];
  if (!name) return undefined;
  try {
    // URLSearchParams would read the "+" of a version as a space.
    const pairs = query
      .split('&')
      .filter(Boolean)
      .map((pair) => pair.split('=').map(decodeURIComponent));
    return {
      name: decodeURIComponent(name),
      version: version && decodeURIComponent(version),
      qualifiers: { ...Object.fromEntries(pairs), ...(subpath && { '#': subpath }) },
    };
  } catch {
    return undefined;
  }
}

/** What the pattern leaves out may be anything. */
export function matchesPurl(pattern: Purl, purl: Purl): boolean {
  return (
    pattern.name === purl.name &&
    (!pattern.version || pattern.version === purl.version) &&
    Object.entries(pattern.qualifiers).every(([key, value]) => purl.qualifiers[key] === value)
  );
}
