# NovelD: a bonus for a rise in RND's novelty, paid on the first visit in an episode.
_target_: noveld
