const mebibyte = 1024 * 1024;

/** Each is far above real use. docs/limits.md explains them. */
export const limits = {
  fileBytes: 32 * mebibyte,
  totalBytes: 128 * mebibyte,
  files: 100_000,
  apps: 5000,
  /** An App that no other declares is at level 1. */
  appNesting: 20,
  /** What all generators of one ApplicationSet give before their selectors apply. */
  generatedRows: 100_000,
  /** What the templates of one ApplicationSet, or the variables of one App, expand to. */
  expandedBytes: 32 * mebibyte,
  /** Different ones, in one run of helm. Each is a read of the cluster, and the agent watches it. */
  lookups: 1000,
  /** Of a path in an archive. It is Linux's limit. */
  pathLength: 4096,
  objects: 120_000,
  /** Keys, values, punctuation and white space in one YAML document, which is held in memory whole. */
  documentTokens: 1_000_000,
  nesting: 200,
  /** Bytes that the aliases of one file may expand to. */
  aliasBytes: 4 * mebibyte,
  totalAliasBytes: 16 * mebibyte,
  /** Bases and components in one build, counted each time that they are included. */
  inclusions: 10_000,
  renderSeconds: 120,
  /** The memory of one run of a program, whatever it is given. */
  renderBytes: 1024 * mebibyte,
} as const;

/** Real renders take under 100 MiB, and up to a hundred times their input. A small input that takes more is a runaway. */
export function memoryForRendering(inputBytes: number): number {
  return Math.min(limits.renderBytes, (192 + Math.floor((128 * inputBytes) / mebibyte)) * mebibyte);
}

export function formatBytes(bytes: number): string {
  return `${formatCount(bytes / mebibyte)} MiB`;
}

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}
