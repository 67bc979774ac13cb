package pipeline

// StageOf gives tests an instance's decoded options.
func StageOf(in *Instance) Stage { return in.stage }
