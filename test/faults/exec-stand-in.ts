// The sandbox runs no containers, so this answers `pods/exec` in their place and notes each script that it "runs".
// It speaks v5.channel.k8s.io: a frame's first byte is its stream, and the Status on stream 3 ends the command.
import type { IncomingMessage, Server } from 'node:http';
import { posix } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocketServer } from 'ws';
import { planted } from '../support/random-changes.ts';
import type { Storm } from './storm.ts';

const frame = (stream: number, text: string) => Buffer.concat([Buffer.of(stream), Buffer.from(text)]);

/** The script and its arguments, such as `pre-upgrade 1.0-1 1.1-1`, if the command is the wrapper that runs one. */
function scriptIn([shell, , wrapper, , path, ...args]: string[]) {
  const isScript = shell === '/bin/sh' && wrapper!.startsWith('"$@"');
  return isScript ? [posix.basename(path!, '.sh'), ...args].join(' ') : undefined;
}

export function answerExecs(server: Server, storm: Storm) {
  const sockets = new WebSocketServer({ noServer: true, handleProtocols: () => 'v5.channel.k8s.io' });
  const runs: string[] = [];
  /** The newest password of each consumer's account. */
  const accounts = new Map<string, string>();

  function run(command: string[]) {
    const script = scriptIn(command);
    if (!script) return command[0] === 'cat' ? '#!/bin/sh\n' : '';
    runs.push(script);
    const password = `${planted}account-${runs.length}`;
    if (script.startsWith('service-account-create')) accounts.set(command.at(-1)!, password);
    return `password: ${password}\n`;
  }

  server.on('upgrade', async (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on('error', () => {});
    const fault = storm.atExec();
    if (fault === 'drop') return socket.destroy();
    if (typeof fault === 'number') return socket.end(`HTTP/1.1 ${fault} Injected\r\nContent-Length: 0\r\n\r\n`);
    if (typeof fault === 'object') await sleep(fault.delay);
    // A kubelet starts the command as soon as it has upgraded the connection, whether or not the client hears of that.
    const command = new URLSearchParams(request.url!.split('?')[1]).getAll('command');
    const output = run(command);
    if ((scriptIn(command) && storm.inScript()) || fault === 'lose-answer') return socket.destroy();
    return sockets.handleUpgrade(request, socket, head, (connection) => {
      connection.on('error', () => {});
      connection.send(frame(1, output));
      connection.send(frame(3, JSON.stringify({ metadata: {}, status: 'Success' })));
      connection.close();
    });
  });
  return { runs, accounts };
}
