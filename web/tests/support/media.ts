// What the scripted provider draws, speaks and hears.

export const MEDIA = `
[media.image]
model = "local/painter"

[media.speech]
model = "local/speaker"
format = "wav"

[media.transcription]
model = "local/listener"
`;

export const TRANSCRIPT = "Buy more lamp oil.";

/** A WAV of a tenth of a second of silence: one channel, 8 kHz, 16 bits. */
export const SOUND = Buffer.concat([
  Buffer.from(
    "RIFF\x64\x06\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0data\x40\x06\0\0",
    "latin1",
  ),
  Buffer.alloc(1600),
]);

export const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** The body with which each route answers. */
export const MEDIA_ROUTES: Record<string, string | Buffer> = {
  "POST /v1/images/generations": JSON.stringify({
    created: 1,
    data: [{ b64_json: PIXEL }],
  }),
  "POST /v1/audio/speech": SOUND,
  "POST /v1/audio/transcriptions": JSON.stringify({ text: TRANSCRIPT }),
};
