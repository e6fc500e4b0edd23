// A message's files, before and after it is sent.

import { FileText, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { download, request } from "../api/client";
import { size } from "../text/format";
import { IconButton } from "../ui/buttons";
import { toastError } from "../ui/toast";

/** Not SVG, which can hold scripts. */
const isPicture = (type: string) => /^image\/(png|jpeg|gif|webp)$/.test(type);

function Preview({ blob }: { blob?: Blob }) {
  const [source, setSource] = useState<string>();
  useEffect(() => {
    const source = blob && isPicture(blob.type) ? URL.createObjectURL(blob) : undefined;
    setSource(source);
    return () => source && URL.revokeObjectURL(source);
  }, [blob]);
  return <span class="tile">{source ? <img src={source} alt="" /> : <FileText />}</span>;
}

export function DraftFile({ file, remove }: { file: File; remove(): void }) {
  return (
    <li class="file">
      <Preview blob={file} />
      <bdi class="truncate">{file.name}</bdi>
      <span class="hint">{size(file.size)}</span>
      <IconButton icon={X} label={`Remove ${file.name}`} onClick={remove} />
    </li>
  );
}

export function SentFile({ name, path }: { name: string; path: string }) {
  const [blob, setBlob] = useState<Blob>();
  useEffect(() => {
    if (!/\.(png|jpe?g|gif|webp)$/i.test(name)) return;
    request(path)
      .then((response) => response.blob())
      .then(setBlob, () => {});
  }, [name, path]);
  return (
    <li>
      <button
        type="button"
        class="file"
        title="Download"
        onClick={() => download(path, name).catch(toastError)}
      >
        <Preview blob={blob} />
        <bdi class="truncate">{name}</bdi>
      </button>
    </li>
  );
}
