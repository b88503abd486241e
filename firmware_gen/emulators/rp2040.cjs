// node rp2040.cjs RP2040JS_FOLDER IMAGE.uf2 uart|usb: an RP2040 whose UART0, or USB serial port, is
// standard input and output. rp2040js has no boot ROM, so this does the ROM's part: it unpacks,
// checks and enters the second stage, and erases and programs the flash.
const fs = require("node:fs");
const { Simulator, ConsoleLogger, LogLevel, USBCDC } = require(process.argv[2]);

const FLASH = 0x10000000;
const SECOND_STAGE = 0x20041f00;
const SLICE = 20000; // instructions between looks at the input

const { rp2040, clock } = new Simulator();
rp2040.logger = new ConsoleLogger(LogLevel.Error);

const uf2 = fs.readFileSync(process.argv[3]);
for (let at = 0; at < uf2.length; at += 512) {
  rp2040.flash.set(uf2.subarray(at + 32, at + 32 + 256), uf2.readUInt32LE(at + 12) - FLASH);
}

let crc = -1;
for (const byte of rp2040.flash.subarray(0, 252)) {
  crc ^= byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
}
if (crc >>> 0 !== rp2040.readUint32(FLASH + 252) >>> 0) {
  console.error(`error: the second stage must end in the CRC 0x${(crc >>> 0).toString(16)}`);
  process.exit(1);
}
rp2040.flash.subarray(0, 256).forEach((byte, n) => rp2040.writeUint8(SECOND_STAGE + n, byte));
rp2040.core.PC = rp2040.core.SP = SECOND_STAGE;
rp2040.core.LR = 0; // tells it to enter the program rather than return

// The ROM's look-up is asked for a function by two letters, and here returns a place for each.
const ROM_END = 0x4000;
const LOOKUP = 0x100;
const inRom = new Map([
  ["RE", ([at, count]) => rp2040.flash.fill(0xff, at, at + count)],
  [
    "RP",
    ([at, from, count]) => {
      for (let n = 0; n < count; n++) rp2040.flash[at + n] &= rp2040.readUint8(from + n);
    },
  ],
  ...["IF", "EX", "FC", "CX"].map((code) => [code, () => {}]), // these only steer the flash's bus
]);
const romCodes = [...inRom.keys()];
rp2040.bootrom[0x18 / 4] = LOOKUP + 1;

function callRom({ core }) {
  const { registers } = core;
  const place = romCodes.indexOf(String.fromCharCode(registers[1] & 0xff, registers[1] >> 8));
  const code = romCodes[(core.PC - LOOKUP) / 2 - 1];
  if (core.PC === LOOKUP && place >= 0) {
    registers[0] = LOOKUP + 2 * (place + 1) + 1;
  } else if (code) {
    inRom.get(code)(registers);
  } else {
    console.error("error: the firmware calls the boot ROM, which the emulator lacks");
    process.exit(1);
  }
  core.PC = core.LR & ~1;
}

let input = Buffer.alloc(0);
const output = [];
let idle = 0;

function uartLine([uart]) {
  uart.onByte = (byte) => output.push(byte);
  return { hasRoom: () => uart.enabled && !uart.rxFIFO.full, send: (byte) => uart.feedByte(byte) };
}

function usbLine(serial) {
  serial.onSerialData = (bytes) => output.push(...bytes);
  return {
    hasRoom: () => serial.initialized && !serial.txFIFO.full,
    send: (byte) => serial.sendSerialByte(byte),
  };
}

const line = process.argv[4] === "usb" ? usbLine(new USBCDC(rp2040.usbCtrl)) : uartLine(rp2040.uart);
// A stream on the terminal would reopen it, which for a pseudo-terminal's master makes a new one.
fs.createReadStream(null, { fd: 0 })
  .on("data", (bytes) => (input = Buffer.concat([input, bytes])))
  .on("error", () => process.exit(0));

function run() {
  idle = input.length ? 0 : idle + 1;
  let taken = 0;
  for (let n = 0; n < SLICE; n++) {
    if (taken < input.length && line.hasRoom()) line.send(input[taken++]);
    if (rp2040.core.PC < ROM_END) callRom(rp2040);
    clock.tick(rp2040.core.executeInstruction() * (1e9 / rp2040.clkSys));
  }
  input = input.subarray(taken);
  if (output.length) fs.writeSync(1, Buffer.from(output.splice(0)));
  if (idle > 1000) setTimeout(run, 10);
  else setImmediate(run);
}
run();
