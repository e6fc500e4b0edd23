// A message's files, before and after it is sent, and the pictures and sounds that a tool made.

import { AudioLines, Download, FileText, Play, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { download, request } from "../api/client";
import { useAction } from "../api/resource";
import { reconnections } from "../app/connection";
import { size } from "../text/format";
import { IconButton } from "../ui/buttons";
import { Problem } from "../ui/states";
import { toastError } from "../ui/toast";

/** Not SVG, which can hold scripts. */
const isPicture = (type: string) => /^image\/(png|jpeg|gif|webp)$/.test(type);

// biome-ignore format: a plain list
const SOUNDS = new Map(Object.entries({
  mp3: "audio/mpeg", m4a: "audio/mp4", aac: "audio/aac", wav: "audio/wav", flac: "audio/flac",
  ogg: "audio/ogg", oga: "audio/ogg", opus: "audio/ogg", weba: "audio/webm",
}));

const soundType = (name: string) => SOUNDS.get(name.split(".").at(-1)?.toLowerCase() ?? "");

function useAddress(blob?: Blob) {
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    const address = blob && URL.createObjectURL(blob);
    setAddress(address);
    return () => address && URL.revokeObjectURL(address);
  }, [blob]);
  return address;
}

const usePicture = (blob?: Blob) => useAddress(blob && isPicture(blob.type) ? blob : undefined);

/** An `<img>` cannot send the sign-in's proof, so a stored picture is fetched first. */
function useStoredPicture({ name, path }: Stored) {
  const [blob, setBlob] = useState<Blob>();
  const attempt = blob ? undefined : reconnections.value;
  useEffect(() => {
    if (attempt === undefined || !/\.(png|jpe?g|gif|webp)$/i.test(name)) return;
    request(path)
      .then((response) => response.blob())
      .then(setBlob, () => {});
  }, [name, path, attempt]);
  return usePicture(blob);
}

function Preview({ name, picture }: { name: string; picture?: string }) {
  const Icon = soundType(name) ? AudioLines : FileText;
  return <span class="tile">{picture ? <img src={picture} alt="" /> : <Icon />}</span>;
}

export function DraftFile({ file, remove }: { file: File; remove(): void }) {
  return (
    <li class="file">
      <Preview name={file.name} picture={usePicture(file)} />
      <bdi class="truncate">{file.name}</bdi>
      <span class="hint">{size(file.size)}</span>
      <IconButton icon={X} label={`Remove ${file.name}`} onClick={remove} />
    </li>
  );
}

interface Stored {
  name: string;
  path: string;
}

const saving =
  ({ name, path }: Stored) =>
  () =>
    download(path, name).catch(toastError);

/** A picture is shown in full if there is a `description` of it, and else as a small preview. */
export function StoredFile({ description, ...file }: Stored & { description?: string }) {
  const picture = useStoredPicture(file);
  if (soundType(file.name)) return <Sound {...file} />;
  return (
    <div class="stored">
      {picture && description !== undefined && <img class="picture" src={picture} alt={description} />}
      <button type="button" class="file" title="Download" onClick={saving(file)}>
        {description === undefined ? (
          <Preview name={file.name} picture={picture} />
        ) : (
          <span class="tile">
            <Download />
          </span>
        )}
        <bdi class="truncate">{file.name}</bdi>
      </button>
    </div>
  );
}

/** It may be large, so it is fetched only when it is to be heard. */
function Sound(file: Stored) {
  const { name, path } = file;
  const [blob, setBlob] = useState<Blob>();
  const [unplayable, setUnplayable] = useState(false);
  const address = useAddress(blob);
  const { busy, error, run } = useAction();
  const player = useRef<HTMLAudioElement>(null);
  // It takes the place of the button that had the focus.
  useLayoutEffect(() => player.current?.focus(), [address]);
  const load = async () =>
    setBlob(new Blob([await (await request(path)).arrayBuffer()], { type: soundType(name) }));
  return (
    <div class="stored">
      <div class="file sound">
        {address && !unplayable ? (
          // biome-ignore lint/a11y/useMediaCaption: what was spoken is in the call's arguments, if it is known
          <audio
            ref={player}
            src={address}
            controls
            autoplay
            aria-label={name}
            onError={() => setUnplayable(true)}
          />
        ) : (
          <>
            <IconButton
              icon={Play}
              label={`Play ${name}`}
              inactive={busy || unplayable}
              onClick={() => run(load)}
            />
            <bdi class="truncate">{name}</bdi>
          </>
        )}
        <IconButton icon={Download} label={`Download ${name}`} onClick={saving(file)} />
      </div>
      <Problem text={unplayable ? "This browser cannot play it. Download it instead." : error} />
    </div>
  );
}
