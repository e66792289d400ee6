"""Makes a live trial of main fit to be replayed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gate.core.recording import ModelCall, RecordedCall
from gate.core.secret_values import is_secret_name
from gate.core.secrets import Redactor
from gate.llm.meter import Meter
from gate.transcripts.fingerprints import Splitter, transcript_data


@dataclass(frozen=True, slots=True)
class Recorder:
    splitter: Splitter
    env: Mapping[str, str]
    redactor: Redactor
    _calls: list[tuple[ModelCall, RecordedCall]] = field(default_factory=list)

    def note(self, call: ModelCall, recorded: RecordedCall) -> None:
        """The hashing waits for the trial's end, so that it adds nothing to main's latency."""
        self._calls.append((call, recorded))

    def finish(self, meter: Meter) -> None:
        """Call this once the trial is scored, and before it is masked."""
        trial = self.splitter.trial
        replies = [call.response for call in trial.recording]
        if meter.not_replayable:
            trial.not_replayable = meter.not_replayable
        elif not any(call.role == "agent" for call in trial.recording):
            return
        elif self.redactor.value(replies) != replies:
            trial.not_replayable = "a model's reply holds a masked value, which gate does not store"
        else:
            trial.fingerprint = self.splitter.split(transcript_data(trial.transcript)).fingerprint()
            for call, recorded in self._calls:
                recorded.fingerprint = self.splitter.split(call.compared).fingerprint()
                holders = (name for name, value in self.env.items() if value.strip() in call.keys)
                recorded.key_variables = sorted(filter(is_secret_name, holders))
