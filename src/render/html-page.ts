import { hash } from 'node:crypto';
import { printable } from './words.ts';

export interface PageAssets {
  script: string;
  style: string;
}

interface Page {
  title: string;
  assets: PageAssets;
  /** What the script starts from. */
  data: unknown;
  /** Shown where scripts may not run, as in some viewers of CI artifacts. */
  plainText: string;
  /** Whether the script may call the server that the page came from. */
  isLive?: boolean;
}

const icon = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#0b6bcb"/>' +
    '<path d="M6 18 11 5h3v13zm9.5 0v-7l3 1.5V18z" fill="#fff"/></svg>',
);

/** One document that loads nothing. Its policy lets only this script and this style run, and no text become markup. */
export function renderPage({ title, assets, data, plainText, isLive }: Page): string {
  const only = (text: string): string => `'sha256-${hash('sha256', text, 'base64')}'`;
  const policy = [
    "default-src 'none'",
    `script-src ${only(assets.script)}`,
    `style-src ${only(assets.style)}`,
    'img-src data:',
    ...(isLive ? ["connect-src 'self'"] : []),
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${asText(printable(title))}</title>
<link rel="icon" href="data:image/svg+xml,${icon}">
<style>${assets.style}</style>
</head>
<body>
<noscript><pre>${asText(plainText)}</pre></noscript>
<div id="root"></div>
<script id="data" type="application/json">${pageJson(data)}</script>
<script>${assets.script}</script>
</body>
</html>
`;
}

/** JSON on one line that cannot end a script element, and whose strings cannot hide or reorder what they show. */
export function pageJson(value: unknown): string {
  const shown = (_: string, part: unknown): unknown =>
    typeof part === 'string' ? part.split('\n').map(printable).join('\n') : part;
  return JSON.stringify(value, shown).replaceAll('<', '\\u003c');
}

function asText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
}
