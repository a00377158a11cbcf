interface Props {
  readonly label: string;
  readonly value: string;
  onChange(value: string): void;
}

export function SearchBox({ label, value, onChange }: Props) {
  return (
    <input
      type="search"
      placeholder={label}
      aria-label={label}
      maxLength={2_048}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
