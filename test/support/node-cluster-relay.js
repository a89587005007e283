// Runs inside the node's network. A listening socket stays in the network where it was made, whichever process
// holds it, so passing such sockets to and from the test's process carries connections across.
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';

export function relay(server, host, port) {
  server.on('connection', (near) => {
    const far = connect({ host, port, noDelay: true });
    pipeline(near.setNoDelay(), far, near, () => {});
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  process.on('disconnect', () => process.exit());
  process.on('message', ({ host, port }, outside) => {
    if (outside) {
      relay(outside, host, port);
      process.send('relaying');
      return;
    }
    const inside = createServer().listen(port, '0.0.0.0', () =>
      process.send('listening', inside, () => inside.close()),
    );
  });
}
