import { contentKey } from './content-cache.ts';
import { type Documents, manifestOf } from './documents.ts';
import { limits } from './limits.ts';
import { pace } from './pace.ts';
import { type ParsedFile, parseFile } from './parsed-file.ts';
import { checkObjectCount, estimateObjects, failedPart, type Part, type Reading } from './part.ts';
import { type Decrypt, sealedDocuments } from './sops/sealed.ts';
import { decodeLines } from './text.ts';
import { readWithinLimits } from './tree/tree.ts';

const smallestObjectBytes = 40;

/** A part for each file, in their order. Those that mention the Installation are read first. */
export async function readPlainFiles(files: string[], reading: Reading): Promise<Part[]> {
  const parts = new Map<string, Part>();
  const contents = await readWithinLimits(reading.tree, files);
  if (contents.reduce((sum, { length }) => sum + length, 0) > limits.objects * smallestObjectBytes) {
    checkObjectCount(contents.reduce((sum, bytes) => sum + estimateObjects(bytes), 0));
  }
  const first = [...files.keys()].filter((index) => contents[index]?.includes('Installation'));
  let count = 0;
  for (const index of new Set([...first, ...files.keys()])) {
    const file = files[index] as string;
    const part = await readPlainFile(file, contents[index] as Buffer, reading).catch((error) =>
      failedPart(error, file),
    );
    parts.set(file, part);
    count += part.manifests.length;
    checkObjectCount(count);
    await reading.onDocuments(part.manifests);
    await pace(reading.signal);
  }
  return files.map((file) => parts.get(file) as Part);
}

async function readPlainFile(file: string, bytes: Buffer, { cache, signal }: Reading): Promise<Part> {
  const text = textReader(bytes, file);
  const documentsOf = ({ entries, problems, notices }: ParsedFile): Documents => ({
    manifests: entries.map((entry) => manifestOf(entry, file, text)),
    problems,
    notices,
  });
  const key = contentKey(file, bytes);
  let parsed = cache.get<ParsedFile>(key);
  if (!parsed) {
    parsed = await parseFile(text(), file, { signal });
    if (parsed.problems.length === 0) cache.set(key, parsed, parsed.confidential);
  }
  if (!parsed.encrypted) return documentsOf(parsed);

  const unseal = async (decrypt: Decrypt): Promise<Documents> => {
    try {
      const plaintexts = await decrypt(sealedDocuments(file, text()));
      return documentsOf(await parseFile(text(), file, { plaintexts, signal }));
    } catch (error) {
      return failedPart(error, file);
    }
  };
  return { ...documentsOf(parsed), unseal };
}

/** A function of its own, so that a manifest keeps the bytes alive and nothing else. */
function textReader(bytes: Buffer, file: string): () => string {
  return () => decodeLines(bytes, file);
}
