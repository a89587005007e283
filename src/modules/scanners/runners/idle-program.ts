// A container needs a process, but an image may hold no program, and none of its own is to run. A copy of one of ours
// would load the image's C library or its loader. So this is a whole Linux executable, which only sleeps.
import { TrimtabError } from '../../../model/problem.ts';

/** ELF's number for each processor, and the instructions. */
const processors: Record<string, [machine: number, code: string[]]> = {
  // mov eax, 34 (pause); syscall; jump to the start
  x64: [62, ['b822000000', '0f05', 'ebf7']],
  // mov x0 to x3, 0; mov x8, 73 (ppoll); svc 0; branch to the start
  arm64: [183, ['000080d2', '010080d2', '020080d2', '030080d2', '280980d2', '010000d4', 'faffff17']],
};

type Field = [bytes: 2 | 4 | 8, value: number];

function encode(fields: Record<string, Field>): Buffer[] {
  return Object.values(fields).map(([bytes, value]) => {
    const encoded = Buffer.alloc(8);
    encoded.writeUInt32LE(value);
    return encoded.subarray(0, bytes);
  });
}

export function idleProgram(arch: string): Buffer {
  const [machine, instructions] = processors[arch] ?? [];
  if (!machine || !instructions) throw new TrimtabError(`Images cannot be scanned on a node of the type ${arch}.`);
  const code = Buffer.from(instructions.join(''), 'hex');
  const [address, headerSize, segmentSize] = [0x400000, 64, 56];
  const start = headerSize + segmentSize;
  const [executable, loadable, readAndExecute] = [2, 1, 5];
  return Buffer.concat([
    // 64 bits, little-endian, version 1.
    Buffer.from('\x7fELF\x02\x01\x01'.padEnd(16, '\0')),
    ...encode({
      e_type: [2, executable],
      e_machine: [2, machine],
      e_version: [4, 1],
      e_entry: [8, address + start],
      e_phoff: [8, headerSize],
      e_shoff: [8, 0],
      e_flags: [4, 0],
      e_ehsize: [2, headerSize],
      e_phentsize: [2, segmentSize],
      e_phnum: [2, 1],
      e_shentsize: [2, 0],
      e_shnum: [2, 0],
      e_shstrndx: [2, 0],
    }),
    ...encode({
      p_type: [4, loadable],
      p_flags: [4, readAndExecute],
      p_offset: [8, 0],
      p_vaddr: [8, address],
      p_paddr: [8, address],
      p_filesz: [8, start + code.length],
      p_memsz: [8, start + code.length],
      p_align: [8, 0x10000],
    }),
    code,
  ]);
}
