/** One chart where it is published. */
export interface PublishedChart {
  versions(): Promise<string[]>;
  archive(version: string): Promise<Buffer>;
}
