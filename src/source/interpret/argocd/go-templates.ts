import { canonicalJson, type JsonObject } from '../../../model/json.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { readCache, writeCache } from '../../cache.ts';
import { programIdentity, RenderFailed, runRenderer } from '../../renderer.ts';

/** Argo CD's `normalize`, which is not among helm's functions. */
const normalize = `{{- define "normalize" }}{{ regexReplaceAll "^[-.]+|[-.]+$" (regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253) "" }}{{ end }}`;

/** Base64 keeps helm from removing `<no value>`. */
const output = `{{- range $parameters := .Values.all | b64dec | fromJsonArray }}{{ range $index := until (int $.Values.count) }}
# ={{ include (printf "text-%d" $index) $parameters | b64enc }}{{ end }}{{ end }}`;

/** A template that is none, or that fails. `index` is its place among the texts. */
export class TemplateFailed extends TrimtabError {
  readonly index: number | undefined;

  constructor(stderr: string) {
    const reason = stderr.split('\n').findLast((line) => line.trim() && !line.includes('--debug')) ?? '';
    super(reason.replace(/^.*?(text-\d+\.tpl[:\d]*\)?:?|Error:)\s*(?!.*text-\d+\.tpl)/, '').trim());
    const found = /text-(\d+)/.exec(stderr)?.[1];
    this.index = found === undefined ? undefined : Number(found);
  }
}

/** Each text with each set of parameters, by Go's own template engine: one run of helm does them all. */
export async function runTemplates(texts: string[], all: JsonObject[], mayCache: boolean): Promise<string[][]> {
  if (texts.length === 0 || all.length === 0) return all.map(() => []);
  const key = mayCache && canonicalJson(['go templates', await programIdentity('helm'), texts, all]);
  const cached = key && readCache<string[][]>(key);
  if (cached) return cached;

  const files = new Map([
    ['chart/Chart.yaml', 'apiVersion: v2\nname: set\nversion: 1.0.0\n'],
    ['chart/templates/_normalize.tpl', normalize],
    ['chart/templates/output.yaml', output],
    ...texts.map((text, index): [string, string] => [
      `chart/templates/_text-${index}.tpl`,
      `{{ define "text-${index}" }}${withHelmFunctions(text)}{{ end }}`,
    ]),
  ]);
  const input = JSON.stringify({ count: texts.length, all: Buffer.from(canonicalJson(all)).toString('base64') });
  const printed = await runRenderer('helm', ['template', './chart', '--values=-'], { files, input }).catch((error) => {
    throw error instanceof RenderFailed ? new TemplateFailed(error.stderr) : error;
  });
  const lines = [...printed.matchAll(/^# =(.*)$/gm)].map(([, text = '']) => String(Buffer.from(text, 'base64')));
  const results = all.map((_, index) => lines.slice(index * texts.length, (index + 1) * texts.length));
  if (key) writeCache(key, results);
  return results;
}

function withHelmFunctions(text: string): string {
  return text.replace(/\{\{.*?(?:\}\}|$)/gs, (action) =>
    action.replace(/"(?:\\.|[^"\\])*"?|`[^`]*`|(?<![.\w$])normalize\b/g, (word) =>
      word === 'normalize' ? 'include "normalize"' : word,
    ),
  );
}
