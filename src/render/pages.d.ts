/** The build writes these into src/generated/, from src/ui/page/. */
declare module '*-page.js' {
  const assets: import('./html-page.ts').PageAssets;
  export default assets;
}
