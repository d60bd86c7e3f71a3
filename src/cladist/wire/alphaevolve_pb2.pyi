from google.api import annotations_pb2 as _annotations_pb2
from google.api import field_behavior_pb2 as _field_behavior_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import empty_pb2 as _empty_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NameRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("parent", "page_size", "page_token")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    parent: str
    page_size: int
    page_token: str
    def __init__(self, parent: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class Engine(_message.Message):
    __slots__ = ("name", "display_name", "solution_type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    SOLUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    display_name: str
    solution_type: str
    def __init__(self, name: _Optional[str] = ..., display_name: _Optional[str] = ..., solution_type: _Optional[str] = ...) -> None: ...

class ListEnginesResponse(_message.Message):
    __slots__ = ("engines",)
    ENGINES_FIELD_NUMBER: _ClassVar[int]
    engines: _containers.RepeatedCompositeFieldContainer[Engine]
    def __init__(self, engines: _Optional[_Iterable[_Union[Engine, _Mapping]]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ("name", "display_name", "state", "start_time")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Session.State]
        IN_PROGRESS: _ClassVar[Session.State]
    STATE_UNSPECIFIED: Session.State
    IN_PROGRESS: Session.State
    NAME_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    display_name: str
    state: Session.State
    start_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., display_name: _Optional[str] = ..., state: _Optional[_Union[Session.State, str]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class StreamAssistResponse(_message.Message):
    __slots__ = ("session_info",)
    class SessionInfo(_message.Message):
        __slots__ = ("session",)
        SESSION_FIELD_NUMBER: _ClassVar[int]
        session: str
        def __init__(self, session: _Optional[str] = ...) -> None: ...
    SESSION_INFO_FIELD_NUMBER: _ClassVar[int]
    session_info: StreamAssistResponse.SessionInfo
    def __init__(self, session_info: _Optional[_Union[StreamAssistResponse.SessionInfo, _Mapping]] = ...) -> None: ...

class CreateSessionRequest(_message.Message):
    __slots__ = ("parent", "session", "session_id")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    parent: str
    session: Session
    session_id: str
    def __init__(self, parent: _Optional[str] = ..., session: _Optional[_Union[Session, _Mapping]] = ..., session_id: _Optional[str] = ...) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ("sessions", "next_page_token")
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    next_page_token: str
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Experiment(_message.Message):
    __slots__ = ("name", "config", "create_time", "state", "initial_alpha_evolve_program", "stats", "stop_reason", "stop_message")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Experiment.State]
        CREATED: _ClassVar[Experiment.State]
        RUNNING: _ClassVar[Experiment.State]
        PAUSED: _ClassVar[Experiment.State]
        COMPLETED: _ClassVar[Experiment.State]
        FAILED: _ClassVar[Experiment.State]
    STATE_UNSPECIFIED: Experiment.State
    CREATED: Experiment.State
    RUNNING: Experiment.State
    PAUSED: Experiment.State
    COMPLETED: Experiment.State
    FAILED: Experiment.State
    class Stats(_message.Message):
        __slots__ = ("candidates_count", "evaluated_candidates_count", "input_token_count", "output_token_count")
        CANDIDATES_COUNT_FIELD_NUMBER: _ClassVar[int]
        EVALUATED_CANDIDATES_COUNT_FIELD_NUMBER: _ClassVar[int]
        INPUT_TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
        OUTPUT_TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
        candidates_count: int
        evaluated_candidates_count: int
        input_token_count: int
        output_token_count: int
        def __init__(self, candidates_count: _Optional[int] = ..., evaluated_candidates_count: _Optional[int] = ..., input_token_count: _Optional[int] = ..., output_token_count: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    INITIAL_ALPHA_EVOLVE_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    STOP_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    config: Config
    create_time: _timestamp_pb2.Timestamp
    state: Experiment.State
    initial_alpha_evolve_program: str
    stats: Experiment.Stats
    stop_reason: str
    stop_message: str
    def __init__(self, name: _Optional[str] = ..., config: _Optional[_Union[Config, _Mapping]] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[_Union[Experiment.State, str]] = ..., initial_alpha_evolve_program: _Optional[str] = ..., stats: _Optional[_Union[Experiment.Stats, _Mapping]] = ..., stop_reason: _Optional[str] = ..., stop_message: _Optional[str] = ...) -> None: ...

class Config(_message.Message):
    __slots__ = ("title", "problem_description", "program_language", "run_settings", "generation_settings", "evolution_settings")
    TITLE_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    RUN_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    GENERATION_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    EVOLUTION_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    title: str
    problem_description: str
    program_language: str
    run_settings: RunSettings
    generation_settings: GenerationSettings
    evolution_settings: EvolutionSettings
    def __init__(self, title: _Optional[str] = ..., problem_description: _Optional[str] = ..., program_language: _Optional[str] = ..., run_settings: _Optional[_Union[RunSettings, _Mapping]] = ..., generation_settings: _Optional[_Union[GenerationSettings, _Mapping]] = ..., evolution_settings: _Optional[_Union[EvolutionSettings, _Mapping]] = ...) -> None: ...

class RunSettings(_message.Message):
    __slots__ = ("max_programs", "concurrency", "max_duration", "idle_timeout")
    MAX_PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    MAX_DURATION_FIELD_NUMBER: _ClassVar[int]
    IDLE_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    max_programs: int
    concurrency: int
    max_duration: _duration_pb2.Duration
    idle_timeout: _duration_pb2.Duration
    def __init__(self, max_programs: _Optional[int] = ..., concurrency: _Optional[int] = ..., max_duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., idle_timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GenerationSettings(_message.Message):
    __slots__ = ("context", "include_full_program_in_prompt", "models")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FULL_PROGRAM_IN_PROMPT_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    context: str
    include_full_program_in_prompt: bool
    models: _containers.RepeatedCompositeFieldContainer[Model]
    def __init__(self, context: _Optional[str] = ..., include_full_program_in_prompt: bool = ..., models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "weight", "temperature", "thinking_level")
    class ThinkingLevel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        THINKING_LEVEL_UNSPECIFIED: _ClassVar[Model.ThinkingLevel]
        MINIMAL: _ClassVar[Model.ThinkingLevel]
        LOW: _ClassVar[Model.ThinkingLevel]
        MEDIUM: _ClassVar[Model.ThinkingLevel]
        HIGH: _ClassVar[Model.ThinkingLevel]
    THINKING_LEVEL_UNSPECIFIED: Model.ThinkingLevel
    MINIMAL: Model.ThinkingLevel
    LOW: Model.ThinkingLevel
    MEDIUM: Model.ThinkingLevel
    HIGH: Model.ThinkingLevel
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    THINKING_LEVEL_FIELD_NUMBER: _ClassVar[int]
    name: str
    weight: float
    temperature: float
    thinking_level: Model.ThinkingLevel
    def __init__(self, name: _Optional[str] = ..., weight: _Optional[float] = ..., temperature: _Optional[float] = ..., thinking_level: _Optional[_Union[Model.ThinkingLevel, str]] = ...) -> None: ...

class EvolutionSettings(_message.Message):
    __slots__ = ("parent_sampling_config", "tune")
    class ParetoSamplingConfig(_message.Message):
        __slots__ = ("pareto_sampling_probability",)
        PARETO_SAMPLING_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
        pareto_sampling_probability: float
        def __init__(self, pareto_sampling_probability: _Optional[float] = ...) -> None: ...
    class ParentSamplingConfig(_message.Message):
        __slots__ = ("pareto_sampling_config",)
        PARETO_SAMPLING_CONFIG_FIELD_NUMBER: _ClassVar[int]
        pareto_sampling_config: EvolutionSettings.ParetoSamplingConfig
        def __init__(self, pareto_sampling_config: _Optional[_Union[EvolutionSettings.ParetoSamplingConfig, _Mapping]] = ...) -> None: ...
    PARENT_SAMPLING_CONFIG_FIELD_NUMBER: _ClassVar[int]
    TUNE_FIELD_NUMBER: _ClassVar[int]
    parent_sampling_config: EvolutionSettings.ParentSamplingConfig
    tune: bool
    def __init__(self, parent_sampling_config: _Optional[_Union[EvolutionSettings.ParentSamplingConfig, _Mapping]] = ..., tune: bool = ...) -> None: ...

class CreateExperimentRequest(_message.Message):
    __slots__ = ("parent", "alpha_evolve_experiment")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    ALPHA_EVOLVE_EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    parent: str
    alpha_evolve_experiment: Experiment
    def __init__(self, parent: _Optional[str] = ..., alpha_evolve_experiment: _Optional[_Union[Experiment, _Mapping]] = ...) -> None: ...

class ListExperimentsResponse(_message.Message):
    __slots__ = ("alpha_evolve_experiments", "next_page_token")
    ALPHA_EVOLVE_EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    alpha_evolve_experiments: _containers.RepeatedCompositeFieldContainer[Experiment]
    next_page_token: str
    def __init__(self, alpha_evolve_experiments: _Optional[_Iterable[_Union[Experiment, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class StartExperimentRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ResumeExperimentRequest(_message.Message):
    __slots__ = ("name", "run_settings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUN_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    run_settings: RunSettings
    def __init__(self, name: _Optional[str] = ..., run_settings: _Optional[_Union[RunSettings, _Mapping]] = ...) -> None: ...

class Operation(_message.Message):
    __slots__ = ("name", "done", "metadata", "response")
    class Metadata(_message.Message):
        __slots__ = ("type", "create_time", "update_time")
        TYPE_FIELD_NUMBER: _ClassVar[int]
        CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
        UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
        type: str
        create_time: _timestamp_pb2.Timestamp
        update_time: _timestamp_pb2.Timestamp
        def __init__(self, type: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    name: str
    done: bool
    metadata: Operation.Metadata
    response: Experiment
    def __init__(self, name: _Optional[str] = ..., done: bool = ..., metadata: _Optional[_Union[Operation.Metadata, _Mapping]] = ..., response: _Optional[_Union[Experiment, _Mapping]] = ...) -> None: ...

class Program(_message.Message):
    __slots__ = ("name", "content", "evaluation", "create_time", "state", "parent_programs", "lock_token")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        PROGRAM_STATE_UNSPECIFIED: _ClassVar[Program.State]
        INITIALIZED: _ClassVar[Program.State]
        GENERATING: _ClassVar[Program.State]
        EVALUATING: _ClassVar[Program.State]
        COMPLETED: _ClassVar[Program.State]
    PROGRAM_STATE_UNSPECIFIED: Program.State
    INITIALIZED: Program.State
    GENERATING: Program.State
    EVALUATING: Program.State
    COMPLETED: Program.State
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PARENT_PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    LOCK_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: Content
    evaluation: Evaluation
    create_time: _timestamp_pb2.Timestamp
    state: Program.State
    parent_programs: _containers.RepeatedScalarFieldContainer[str]
    lock_token: str
    def __init__(self, name: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[_Union[Program.State, str]] = ..., parent_programs: _Optional[_Iterable[str]] = ..., lock_token: _Optional[str] = ...) -> None: ...

class Content(_message.Message):
    __slots__ = ("description", "files")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    description: str
    files: _containers.RepeatedCompositeFieldContainer[SourceFile]
    def __init__(self, description: _Optional[str] = ..., files: _Optional[_Iterable[_Union[SourceFile, _Mapping]]] = ...) -> None: ...

class SourceFile(_message.Message):
    __slots__ = ("path", "content", "program_language", "description")
    PATH_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    path: str
    content: str
    program_language: str
    description: str
    def __init__(self, path: _Optional[str] = ..., content: _Optional[str] = ..., program_language: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("scores", "insights", "details")
    class Scores(_message.Message):
        __slots__ = ("scores",)
        SCORES_FIELD_NUMBER: _ClassVar[int]
        scores: _containers.RepeatedCompositeFieldContainer[Score]
        def __init__(self, scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ...) -> None: ...
    class Insights(_message.Message):
        __slots__ = ("insights",)
        INSIGHTS_FIELD_NUMBER: _ClassVar[int]
        insights: _containers.RepeatedCompositeFieldContainer[Insight]
        def __init__(self, insights: _Optional[_Iterable[_Union[Insight, _Mapping]]] = ...) -> None: ...
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INSIGHTS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    scores: Evaluation.Scores
    insights: Evaluation.Insights
    details: Details
    def __init__(self, scores: _Optional[_Union[Evaluation.Scores, _Mapping]] = ..., insights: _Optional[_Union[Evaluation.Insights, _Mapping]] = ..., details: _Optional[_Union[Details, _Mapping]] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("metric", "score")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    metric: str
    score: float
    def __init__(self, metric: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

class Insight(_message.Message):
    __slots__ = ("label", "text")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    label: str
    text: str
    def __init__(self, label: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Details(_message.Message):
    __slots__ = ("failed_gate", "error", "passed", "stages_left", "timings", "artifacts")
    class Gate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        GATE_UNSPECIFIED: _ClassVar[Details.Gate]
        VALIDATION: _ClassVar[Details.Gate]
        VERIFICATION: _ClassVar[Details.Gate]
        EVALUATION: _ClassVar[Details.Gate]
    GATE_UNSPECIFIED: Details.Gate
    VALIDATION: Details.Gate
    VERIFICATION: Details.Gate
    EVALUATION: Details.Gate
    class Timing(_message.Message):
        __slots__ = ("gate", "seconds")
        GATE_FIELD_NUMBER: _ClassVar[int]
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        gate: str
        seconds: float
        def __init__(self, gate: _Optional[str] = ..., seconds: _Optional[float] = ...) -> None: ...
    class Artifact(_message.Message):
        __slots__ = ("name", "data")
        NAME_FIELD_NUMBER: _ClassVar[int]
        DATA_FIELD_NUMBER: _ClassVar[int]
        name: str
        data: bytes
        def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...
    FAILED_GATE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    STAGES_LEFT_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    failed_gate: Details.Gate
    error: str
    passed: float
    stages_left: int
    timings: _containers.RepeatedCompositeFieldContainer[Details.Timing]
    artifacts: _containers.RepeatedCompositeFieldContainer[Details.Artifact]
    def __init__(self, failed_gate: _Optional[_Union[Details.Gate, str]] = ..., error: _Optional[str] = ..., passed: _Optional[float] = ..., stages_left: _Optional[int] = ..., timings: _Optional[_Iterable[_Union[Details.Timing, _Mapping]]] = ..., artifacts: _Optional[_Iterable[_Union[Details.Artifact, _Mapping]]] = ...) -> None: ...

class CreateProgramRequest(_message.Message):
    __slots__ = ("parent", "alpha_evolve_program")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    ALPHA_EVOLVE_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    parent: str
    alpha_evolve_program: Program
    def __init__(self, parent: _Optional[str] = ..., alpha_evolve_program: _Optional[_Union[Program, _Mapping]] = ...) -> None: ...

class ListProgramsRequest(_message.Message):
    __slots__ = ("parent", "page_size", "page_token", "state_filter", "filter", "order_by")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STATE_FILTER_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ORDER_BY_FIELD_NUMBER: _ClassVar[int]
    parent: str
    page_size: int
    page_token: str
    state_filter: str
    filter: str
    order_by: str
    def __init__(self, parent: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., state_filter: _Optional[str] = ..., filter: _Optional[str] = ..., order_by: _Optional[str] = ...) -> None: ...

class ListProgramsResponse(_message.Message):
    __slots__ = ("alpha_evolve_programs", "next_page_token")
    ALPHA_EVOLVE_PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    alpha_evolve_programs: _containers.RepeatedCompositeFieldContainer[Program]
    next_page_token: str
    def __init__(self, alpha_evolve_programs: _Optional[_Iterable[_Union[Program, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class AcquireProgramsRequest(_message.Message):
    __slots__ = ("parent", "desired_programs_count", "lease_duration")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    DESIRED_PROGRAMS_COUNT_FIELD_NUMBER: _ClassVar[int]
    LEASE_DURATION_FIELD_NUMBER: _ClassVar[int]
    parent: str
    desired_programs_count: int
    lease_duration: _duration_pb2.Duration
    def __init__(self, parent: _Optional[str] = ..., desired_programs_count: _Optional[int] = ..., lease_duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class AcquireProgramsResponse(_message.Message):
    __slots__ = ("programs", "lease_duration", "objective")
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    LEASE_DURATION_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    programs: _containers.RepeatedCompositeFieldContainer[Program]
    lease_duration: _duration_pb2.Duration
    objective: str
    def __init__(self, programs: _Optional[_Iterable[_Union[Program, _Mapping]]] = ..., lease_duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., objective: _Optional[str] = ...) -> None: ...

class Submission(_message.Message):
    __slots__ = ("program", "lock_token", "evaluation")
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    LOCK_TOKEN_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    program: str
    lock_token: str
    evaluation: Evaluation
    def __init__(self, program: _Optional[str] = ..., lock_token: _Optional[str] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ...) -> None: ...

class SubmitProgramsEvaluationsRequest(_message.Message):
    __slots__ = ("parent", "evaluation_submissions")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_SUBMISSIONS_FIELD_NUMBER: _ClassVar[int]
    parent: str
    evaluation_submissions: _containers.RepeatedCompositeFieldContainer[Submission]
    def __init__(self, parent: _Optional[str] = ..., evaluation_submissions: _Optional[_Iterable[_Union[Submission, _Mapping]]] = ...) -> None: ...

class RenewLeaseRequest(_message.Message):
    __slots__ = ("parent", "program", "lock_token", "lease_duration")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    LOCK_TOKEN_FIELD_NUMBER: _ClassVar[int]
    LEASE_DURATION_FIELD_NUMBER: _ClassVar[int]
    parent: str
    program: str
    lock_token: str
    lease_duration: _duration_pb2.Duration
    def __init__(self, parent: _Optional[str] = ..., program: _Optional[str] = ..., lock_token: _Optional[str] = ..., lease_duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RenewLeaseResponse(_message.Message):
    __slots__ = ("lease_duration",)
    LEASE_DURATION_FIELD_NUMBER: _ClassVar[int]
    lease_duration: _duration_pb2.Duration
    def __init__(self, lease_duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("name", "role", "project", "label", "create_time", "secret")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    name: str
    role: str
    project: str
    label: str
    create_time: _timestamp_pb2.Timestamp
    secret: str
    def __init__(self, name: _Optional[str] = ..., role: _Optional[str] = ..., project: _Optional[str] = ..., label: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., secret: _Optional[str] = ...) -> None: ...

class CreateTokenRequest(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: Token
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class ListTokensResponse(_message.Message):
    __slots__ = ("tokens",)
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    def __init__(self, tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ...) -> None: ...
